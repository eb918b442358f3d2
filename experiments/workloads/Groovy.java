import groovy.lang.GroovyShell;
import groovy.lang.Script;

/** Groovy groups and sums records through closures and dynamic calls. */
public class Groovy {
    static final String SCRIPT = """
        class Sale { String shop; int units; BigDecimal price }
        def sales = (0..<60000).collect { new Sale(shop: "s${it * 31 % 997}", units: it % 7, price: it % 100 / 4) }
        def takings = sales.groupBy { it.shop }.collectEntries { shop, own -> [shop, own.sum { it.units * it.price }] }
        takings.sort { it.key }.values().inject(0L) { hash, sum -> hash * 31 + (sum as long) }
        """;

    public static void main(String[] args) throws Exception {
        Script script = new GroovyShell().parse(SCRIPT);
        Harness.run(12, () -> (Long) script.run());
    }
}
