import org.jruby.Ruby;

/** JRuby finds the shortest paths in a graph of hashes and arrays. */
public class JRuby {
    static final String SCRIPT = """
        def distances(edges, start)
          found, queue = { start => 0 }, [start]
          while (town = queue.shift)
            edges[town].each { |other| found[other] ||= (queue << other; found[town] + 1) }
          end
          found
        end
        def survey
          edges = (0...20000).to_h { |n| ["t#{n}", [3, 7, 11].map { |k| "t#{(n * k + 1) % 20000}" }] }
          (0...12).sum { |n| distances(edges, "t#{n}").values.sum }
        end
        """;

    public static void main(String[] args) throws Exception {
        System.setProperty("jruby.home", "/usr/share/jruby");
        Ruby ruby = Ruby.newInstance();
        ruby.evalScriptlet(SCRIPT);
        Harness.run(12, () -> ruby.evalScriptlet("survey").convertToInteger().getLongValue());
    }
}
