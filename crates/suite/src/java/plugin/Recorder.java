package testrig;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Listens to surefire's provider for one class. Each call becomes a case for testrig, and an entry for {@link Replay}. */
final class Recorder {
    /** What surefire 2 expects a listener to be as well. */
    private static final String[] OTHER_INTERFACES = {
        "org.apache.maven.surefire.report.ConsoleOutputReceiver",
        "org.apache.maven.surefire.report.ConsoleStream",
        "org.apache.maven.plugin.surefire.log.api.ConsoleLogger",
    };
    private static final List<String> PLAIN_TYPES = Arrays.asList("String", "Integer", "Long", "Map", "StackTraceWriter", "SafeThrowable");
    /** A logger may keep the `System.out` of an earlier class. */
    private static volatile Evidence latest;

    private final Cases cases;
    private final String name;
    private final boolean reruns;
    /** The traces of failures that a rerun may turn into passes. */
    private final Map<String, String> undecided = new LinkedHashMap<>();
    private final Set<String> failed = new HashSet<>();
    private long setBegan = System.nanoTime();
    private boolean isOver;

    Recorder(Cases cases, String name, boolean reruns) {
        this.cases = cases;
        this.name = name;
        this.reruns = reruns;
        latest = cases.evidence;
    }

    /** A `ReporterFactory`. */
    Object factory() throws ClassNotFoundException {
        return Reflect.proxy((self, method, arguments) -> {
            Class<?> type = method.getReturnType();
            if (method.getName().equals("close")) return type.getMethod("noTestsRun").invoke(null);
            List<Class<?>> interfaces = new ArrayList<>();
            interfaces.add(type);
            for (String other : OTHER_INTERFACES) {
                if (type.getClassLoader().getResource(other.replace('.', '/') + ".class") != null) interfaces.add(Class.forName(other));
            }
            return Reflect.proxy((listener, called, given) -> hear(called, given), interfaces.toArray(new Class<?>[0]));
        }, Reflect.surefire("report.ReporterFactory"));
    }

    private Object hear(Method method, Object[] arguments) {
        String call = method.getName();
        if (call.equals("writeTestOutput")) {
            print(arguments);
        } else if (call.startsWith("test") && arguments.length == 1) {
            report(call, (Json) encode(arguments[0], method.getParameterTypes()[0]));
        } else if (call.matches("warning|error")) {
            Capture.stream().println(arguments[0]);
        }
        return null;
    }

    private static void print(Object[] arguments) {
        List<Object> encoded = new ArrayList<>();
        if (arguments[0] instanceof byte[]) {
            int start = (Integer) arguments[1], length = (Integer) arguments[2];
            byte[] bytes = Arrays.copyOfRange((byte[]) arguments[0], start, start + length);
            Capture.stream().write(bytes, 0, length);
            encoded.addAll(Arrays.asList(Base64.getEncoder().encodeToString(bytes), 0, length, arguments[3]));
        } else {
            Json output = (Json) encode(arguments[0], arguments[0].getClass());
            Capture.stream().print(output.text("getLog") + (output.is("isNewLine") ? "\n" : ""));
            encoded.add(output);
        }
        latest.add(Json.of("call", "writeTestOutput", "arguments", encoded), false);
    }

    private synchronized void report(String call, Json entry) {
        String owner = entry.text("getSourceName") == null ? name : entry.text("getSourceName"), test = entry.text("getName");
        // With JUnit 4, surefire 2 has `method(class)`.
        if (test != null && test.endsWith("(" + owner + ")")) test = test.substring(0, test.length() - owner.length() - 2);
        boolean isClass = test == null || test.isEmpty() || test.equals(owner);
        String id = cases.idOf(name, owner, isClass ? null : test);
        boolean isSet = call.startsWith("testSet");
        if (isOver || !isSet && !cases.isWanted(id)) return;
        if (call.equals("testSetStarting")) setBegan = System.nanoTime();
        // Surefire would take the time of the replay.
        double seconds = isSet ? (System.nanoTime() - setBegan) / 1e9 : cases.seconds(id);
        if (entry.get("getElapsed") == null && !call.endsWith("Starting")) entry.put("getElapsed", Math.round(seconds * 1000));
        cases.evidence.add(Json.of("call", call, "arguments", Arrays.asList(entry)), true);
        Json trace = entry.object("getStackTraceWriter");
        Object why = trace != null && trace.get("writeTraceToString") != null ? trace.get("writeTraceToString") : entry.get("getMessage");
        if (!isSet) judge(call, id, why == null ? "" : why.toString());
    }

    private void judge(String call, String id, String why) {
        if (call.equals("testStarting")) {
            cases.begin(id);
        } else if (call.equals("testSucceeded")) {
            String earlier = undecided.remove(id);
            cases.end(id, earlier == null ? "passed" : "flaky", earlier == null ? "" : earlier);
        } else if (call.equals("testSkipped") || call.equals("testAssumptionFailure")) {
            if (!undecided.containsKey(id)) cases.end(id, "skipped", why);
        } else if (reruns) {
            undecided.putIfAbsent(id, why + "\n" + Capture.take(true));
        } else if (failed.add(id) || cases.isOpen(id)) {
            // JUnit 4 reports a test once for each of its errors.
            cases.end(id, "failed", why);
        }
    }

    synchronized void finish() {
        isOver = true;
        undecided.forEach((id, why) -> cases.end(id, "failed", why));
    }

    /** An object of surefire's becomes the results of its methods without parameters. */
    private static Object encode(Object value, Class<?> type) {
        if (value == null || value instanceof String || value instanceof Number || value instanceof Boolean) return value;
        if (value instanceof Enum) return ((Enum<?>) value).name();
        // The only map is that of the system properties, which the replay has too.
        if (value instanceof Map) return !((Map<?, ?>) value).isEmpty();
        Json encoded = new Json();
        for (Method method : type.getMethods()) {
            boolean isOwn = method.getDeclaringClass() != Object.class && !Modifier.isStatic(method.getModifiers());
            Class<?> result = method.getReturnType();
            boolean isPlain = result.isPrimitive() || result.isEnum() || PLAIN_TYPES.contains(result.getSimpleName());
            if (!isOwn || !isPlain || method.getParameterCount() > 0) continue;
            try {
                encoded.put(method.getName(), encode(method.invoke(value), result));
            } catch (ReflectiveOperationException error) {
                // An exception of the test's may throw when it is asked for its message.
                encoded.put(method.getName(), result == String.class ? error.getCause().getClass().getName() : null);
            }
        }
        return encoded;
    }
}
