package testrig;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Base64;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Repeats to surefire's listener what {@link Recorder} has heard, so that surefire writes its reports and judges. */
final class Replay {
    private final Object listener;
    /** The sets of tests that have begun, and have not ended. */
    private final Deque<Json> open = new ArrayDeque<>();

    private Replay(Object listener) {
        this.listener = listener;
    }

    /** The file has a line for each class. It is removed, as a sign that all went well. */
    static void all(File file, Object listener) throws IOException, ReflectiveOperationException {
        try (BufferedReader reader = Files.newBufferedReader(file.toPath())) {
            for (String line; (line = reader.readLine()) != null; ) new Replay(listener).one(Json.parse(line));
        }
        Files.delete(file.toPath());
    }

    private void one(Json run) throws ReflectiveOperationException {
        List<Json> entries = run.list("entries", Json.class);
        boolean hasErrors = entries.stream().anyMatch(entry -> entry.containsKey("error"));
        String name = run.text("class");
        // After a crash, the class is one set, whatever its processes have begun.
        if (hasErrors) call("testSetStarting", Arrays.asList(entry(name, null)));
        for (Json entry : entries) {
            if (entry.containsKey("error")) {
                fail(name, entry.text("id").substring(run.text("test").length()).replaceFirst("^::", ""), entry.text("error"));
            } else if (entry.containsKey("call") && !(hasErrors && entry.text("call").startsWith("testSet"))) {
                call(entry.text("call"), entry.list("arguments", Object.class));
            }
        }
        while (!open.isEmpty()) call("testSetCompleted", Arrays.asList(open.peek()));
    }

    private Json entry(String owner, String test) {
        boolean isNew = Reflect.method(listener.getClass(), "writeTestOutput", 1) != null;
        return Json.of("getSourceName", owner, "getName", test != null || isNew ? test : owner,
                "getRunMode", "NORMAL_RUN", "getTestRunId", 1L << 32, "getElapsed", 0);
    }

    private void fail(String owner, String test, String error) throws ReflectiveOperationException {
        Json entry = entry(owner, test.isEmpty() ? owner : test);
        String message = error.split("\\R")[0];
        entry.put("getStackTraceWriter", Json.of("writeTraceToString", error, "writeTrimmedTraceToString", error,
                "smartTrimmedStackTrace", message, "getThrowable", Json.of("getMessage", message)));
        call("testStarting", Arrays.asList(entry));
        call("testError", Arrays.asList(entry));
    }

    private void call(String name, List<?> given) throws ReflectiveOperationException {
        if (name.equals("testSetStarting")) open.push((Json) given.get(0));
        if (name.equals("testSetCompleted")) open.poll();
        Method method = Reflect.method(listener.getClass(), name, given.size());
        Object[] arguments = new Object[given.size()];
        for (int at = 0; at < arguments.length; at++) arguments[at] = decode(given.get(at), method.getParameterTypes()[at]);
        method.invoke(listener, arguments);
    }

    private static Object decode(Object value, Class<?> type) throws ReflectiveOperationException {
        if (type == Map.class) return Boolean.TRUE.equals(value) ? new HashMap<>(System.getProperties()) : new HashMap<>();
        if (value == null || type == String.class || type == boolean.class) return value;
        if (type == int.class || type == Integer.class) return ((Number) value).intValue();
        if (type == long.class || type == Long.class) return ((Number) value).longValue();
        if (type == byte[].class) return Base64.getDecoder().decode((String) value);
        if (type.isEnum()) return type.getField((String) value).get(null);
        Json fields = (Json) value;
        if (type.getSimpleName().equals("SafeThrowable")) {
            return type.getConstructor(Throwable.class).newInstance(new Throwable(fields.text("getMessage")));
        }
        if (type.getSimpleName().endsWith("OutputReportEntry")) {
            Class<?> plain = Reflect.surefire("report.OutputReportEntry"), mode = Reflect.surefire("report.RunMode");
            Object run = decode(fields.get("getTestRunId"), Long.class);
            return Reflect.surefire("report.TestOutputReportEntry").getConstructor(plain, mode, Long.class)
                    .newInstance(proxy(fields, plain), decode(fields.get("getRunMode"), mode), run);
        }
        return proxy(fields, type);
    }

    private static Object proxy(Json fields, Class<?> type) {
        return Reflect.proxy((self, method, arguments) -> decode(fields.get(method.getName()), method.getReturnType()), type);
    }
}
