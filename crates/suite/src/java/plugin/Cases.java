package testrig;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** One run of a listed class, whose tests are its cases. The id `null` stands for the class itself. */
final class Cases implements AutoCloseable {
    private static final Pattern FRAMEWORK_FRAME = Pattern.compile(
            "(?m)^\\s+at (\\S*/)?(testrig|org\\.junit|org\\.apache\\.maven\\.surefire|(jdk\\.internal|java\\.lang|sun)\\.reflect"
                    + "|java\\.util\\.(stream|ArrayList(?=\\.forEach)))\\..*\\R?");
    private static volatile boolean isAnyRunning;
    private static List<String> only;

    final String test;
    /** The cases that have had their turn, in a process that has died. */
    final List<String> skip;
    final Evidence evidence;
    private final Map<String, Long> open = new HashMap<>();
    private boolean hasAny;

    Cases(Json ordered) throws IOException {
        test = ordered.text("id");
        skip = ordered.list("skip", String.class);
        evidence = new Evidence(ordered);
        if (only == null) only = Json.read(Link.file("only.json")).list("only", String.class);
        isAnyRunning = true;
        Link.say("began", test);
    }

    static boolean isAnyRunning() {
        return isAnyRunning;
    }

    static String traceOf(Throwable error) {
        StringWriter trace = new StringWriter();
        try {
            error.printStackTrace(new PrintWriter(trace));
        } catch (RuntimeException | StackOverflowError unprintable) {
            trace.write(error.getClass().getName());
        }
        return trace.toString();
    }

    static String withoutFrameworks(String trace) {
        return FRAMEWORK_FRAME.matcher(trace).replaceAll("");
    }

    /** The id of the test `name` of the class `owner`, which may be nested in the `listed` class or in its suite. */
    String idOf(String listed, String owner, String name) {
        String id = test + ((owner + "$").startsWith(listed + "$") ? owner.substring(listed.length()) : "::" + owner).replace("$", "::");
        if (name != null) id += "::" + name.replace("()", "");
        return id.equals(test) ? null : id;
    }

    /** Whether `tests.only` may want this case, or a part of it. */
    boolean isWanted(String id) {
        boolean hasOwn = false;
        for (String one : only) {
            // An id that testrig has masked, shortened or numbered cannot be compared.
            boolean isAltered = one.startsWith(test) && (one.contains("***") || one.contains("\u2026") || one.contains(" #"));
            if (id == null || isAltered || isWithin(id, one) || isWithin(one, id)) return true;
            hasOwn |= isWithin(one, test);
        }
        return !hasOwn;
    }

    static boolean isWithin(String id, String whole) {
        return id.equals(whole) || id.startsWith(whole + "::") || id.startsWith(whole + "[") || id.startsWith(whole + "/");
    }

    synchronized void begin(String id) {
        if (id != null && open.put(id, System.nanoTime()) == null) Link.say("case_began", id);
    }

    synchronized boolean isOpen(String id) {
        return open.containsKey(id);
    }

    /** The time since a case began. */
    synchronized double seconds(String id) {
        return isOpen(id) ? (System.nanoTime() - open.get(id)) / 1e9 : 0;
    }

    /** `why` is the trace of a failure, or the reason for a skip. */
    synchronized void end(String id, String outcome, String why) {
        double seconds = seconds(id);
        open.remove(id);
        hasAny = true;
        String printed = Capture.stream() == null ? "" : Capture.take(open.isEmpty());
        boolean isNotable = outcome.equals("failed") || outcome.equals("flaky");
        String output = isNotable ? withoutFrameworks(why) + "\n" + printed : "";
        String message = why.split("\n\\s+at ", 2)[0];
        Json verdict = Json.of("id", id, "outcome", outcome, "seconds", seconds, "message", message, "output", output);
        if (isWanted(id)) evidence.add(verdict, true);
        Link.say("case", verdict);
    }

    /** For an error that the framework has thrown, and has given to no test. */
    void failWhole(Throwable error) {
        while (error instanceof java.lang.reflect.InvocationTargetException) error = error.getCause();
        end(null, "failed", traceOf(error));
        evidence.add(Json.of("id", test, "error", traceOf(error)), true);
    }

    @Override
    public void close() throws IOException {
        Thread.interrupted();
        if (!hasAny && open.isEmpty() && skip.isEmpty()) end(null, "skipped", "none of its tests ran");
        for (String id : open.keySet()) evidence.add(Json.of("id", id, "error", "it began, and gave no result"), true);
        evidence.close();
        isAnyRunning = false;
        Link.say("done", null);
    }
}
