import org.mozilla.javascript.Context;
import org.mozilla.javascript.Script;
import org.mozilla.javascript.Scriptable;

/** Rhino builds JavaScript objects, and takes them through JSON and regular expressions. */
public class Rhino {
    static final String SCRIPT = """
        var total = 0;
        for (var round = 0; round < 20; round++) {
            var notes = [];
            for (var i = 0; i < 2000; i++) notes.push({ id: i, text: 'note ' + i * 7919 % 1009, tags: [i % 5, round] });
            JSON.parse(JSON.stringify(notes))
                .sort(function (a, b) { return a.text < b.text ? -1 : a.text > b.text ? 1 : a.id - b.id; })
                .forEach(function (note, rank) { total += rank * /\\d+/.exec(note.text)[0].length + note.tags[0]; });
        }
        total;
        """;

    public static void main(String[] args) throws Exception {
        Context context = Context.enter();
        Scriptable scope = context.initStandardObjects();
        Script script = context.compileString(SCRIPT, "notes", 1, null);
        Harness.run(12, () -> (long) Context.toNumber(script.exec(context, scope)));
    }
}
