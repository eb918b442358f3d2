import clojure.lang.IFn;

/** Clojure counts and ranks words with lazy sequences and persistent maps. */
public class Clojure {
    static final String SCRIPT = """
        (fn [text]
          (let [words (clojure.string/split text #" ")
                pairs (reduce (fn [counts [a b]] (update-in counts [a b] (fnil inc 0))) {} (partition 2 1 words))
                ranked (sort-by (fn [[word n]] [(- n) word]) (frequencies words))]
            (reduce + (map-indexed (fn [rank [word n]] (* (inc rank) n (count (get pairs word)))) ranked))))
        """;

    public static void main(String[] args) throws Exception {
        clojure.java.api.Clojure.var("clojure.core", "require").invoke(clojure.java.api.Clojure.read("clojure.string"));
        IFn rank = (IFn) clojure.java.api.Clojure.var("clojure.core", "load-string").invoke(SCRIPT);
        String text = new Words(1).sentence(150_000);
        Harness.run(12, () -> (Long) rank.invoke(text));
    }
}
