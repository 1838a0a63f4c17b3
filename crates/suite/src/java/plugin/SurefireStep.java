package testrig;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.nio.file.Files;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import org.apache.maven.plugin.Mojo;
import org.apache.maven.plugin.logging.Log;

/** One execution of surefire in one module. It forks once to list its classes, and once to report on them. */
final class SurefireStep {
    interface Run {
        /** Returns why the step has failed, or null. */
        String run() throws Exception;
    }

    private static final String[] WITH_FORK_NUMBER = {
        "argLine", "workingDirectory", "systemProperties", "systemPropertyVariables", "environmentVariables",
    };

    /** How a worker starts the JVM for these tests. Null if surefire has none. */
    Json fork;
    boolean isBroken;
    boolean hasFailedTests;
    private final Json facts;
    private final File folder;
    private final StringBuffer log = new StringBuffer();
    private final Map<String, Object> parameters = new HashMap<>();
    private Mojo mojo;
    private String mode;

    /** `names` has those of the earlier steps. */
    SurefireStep(File module, String execution, Set<String> names) throws IOException {
        String path = new File("").getCanonicalFile().toPath().relativize(module.getCanonicalFile().toPath()).toString();
        String suffix = execution.startsWith("default-") ? "" : "@" + execution;
        while (!names.add(path + "/" + suffix)) suffix += "@" + names.size();
        facts = Json.of("module", path.replace(File.separatorChar, '/'), "suffix", suffix);
        folder = Files.createTempDirectory(Link.file("").toPath(), "step").toFile();
    }

    /** Returns why the classes cannot be listed, or null. */
    String list(Run run) throws Exception {
        String error = quietly("list", run);
        File file = new File(folder, ForkAgent.FORK);
        if (!file.exists()) {
            isBroken = error != null;
            return isBroken ? error + "\n" + log : null;
        }
        // Any error is only that no test has run yet.
        fork = Json.read(file);
        if (fork.is("has_others") || fork.object("booter").text(ForkAgent.PROVIDER).contains("testng")) {
            Link.refuse("surefire uses TestNG or several providers here, and testrig spreads only JUnit's; use --adapter generic");
        }
        fork.putAll(facts);
        if (fork.text("folder").contains(Fork.NUMBER)) new File(fork.text("folder")).delete();
        return null;
    }

    /** Prepares the replay. Returns false if surefire has classes, and none of them was run. */
    boolean gather(Gathered gathered) throws IOException {
        if (fork == null) return true;
        List<String> ran = gathered.tests();
        int count = 0;
        try (OutputStream out = new FileOutputStream(new File(folder, ForkAgent.REPLAY))) {
            for (String name : fork.list("classes", String.class)) {
                String test = new Fork(fork).idOf(name);
                if (!ran.contains(test)) continue;
                List<Json> entries = gathered.entries(test);
                for (Json entry : entries) hasFailedTests |= "failed".equals(entry.get("outcome")) || entry.containsKey("error");
                out.write(Json.of("test", test, "class", name, "entries", entries).line());
                count++;
            }
        }
        return count > 0 || fork.list("classes", String.class).isEmpty();
    }

    /** Returns why surefire fails the module, or null. */
    String replay(Run run, Gathered gathered) throws Exception {
        if (fork == null) return null;
        String error = quietly("replay", run);
        if (new File(folder, ForkAgent.REPLAY).exists()) {
            hasFailedTests = false;
            return "surefire did not take the results of " + facts.text("module") + "/pom.xml\n" + error + "\n" + log;
        }
        new Fork(fork).mergeCoverage(gathered);
        boolean mayPass = Boolean.TRUE.equals(parameters.get("testFailureIgnore")) || !parameters.get("rerunFailingTestsCount").equals(0);
        return error == null && hasFailedTests && !mayPass ? "there are test failures" : error;
    }

    /** Surefire would print all that the tests have printed. */
    private String quietly(String newMode, Run run) throws Exception {
        mode = newMode;
        log.setLength(0);
        PrintStream out = System.out, err = System.err;
        PrintStream kept = new PrintStream(new ByteArrayOutputStream() {
            @Override
            public void write(byte[] bytes, int start, int length) {
                note(new String(bytes, start, length));
            }
        });
        System.setOut(kept);
        System.setErr(kept);
        Thread closer = new FeederCloser();
        closer.start();
        try {
            return run.run();
        } finally {
            closer.interrupt();
            System.setOut(out);
            System.setErr(err);
        }
    }

    private void note(String text) {
        if (log.length() < 1 << 16) log.append(text);
    }

    /** Has surefire make one fork, with the plugin in it. The fields have the names of its documented parameters. */
    void configure(Mojo configured) throws ReflectiveOperationException {
        mojo = configured;
        for (String name : new String[] {"testFailureIgnore", "rerunFailingTestsCount"}) parameters.put(name, get(name));
        if (get("debugForkedProcess") != null) Link.refuse("maven.surefire.debug waits for a debugger; leave it out");
        String count = String.valueOf(get("forkCount")).trim(), forkMode = String.valueOf(get("forkMode"));
        facts.put("at_once", count.matches("\\d+") && Integer.parseInt(count) > 1 ? Integer.valueOf(count) : null);
        facts.put("reuses", Boolean.TRUE.equals(get("reuseForks")) && !forkMode.matches("always|pertest"));
        facts.put("seconds", get("forkedProcessTimeoutInSeconds"));
        facts.put("most_failures", get("skipAfterFailureCount"));
        // Without a fork, these count for nothing.
        if (count.equals("0") || forkMode.matches("never|none")) {
            set("argLine", null);
            set("environmentVariables", new HashMap<String, String>());
            facts.put("reuses", true);
        }
        if (mode.equals("list")) for (String name : WITH_FORK_NUMBER) set(name, withMarkedNumber(get(name)));
        // These orders keep a file in the project for each configuration, and testrig's is new in each run.
        if (String.valueOf(get("runOrder")).matches("(?i).*(failedfirst|balanced).*")) set("runOrder", "filesystem");
        set("forkMode", "once");
        set("forkCount", "1");
        set("reuseForks", true);
        set("forkedProcessTimeoutInSeconds", 0);
        String agent = " \"-javaagent:" + System.getenv("TESTRIG_JAR") + "=" + mode + ":" + folder + "\" " + ForkAgent.SHORT_LIVED;
        set("argLine", (get("argLine") == null ? "" : get("argLine")) + agent);
        mojo.setLog((Log) logger(Log.class));
        set("consoleLogger", null);
        if (Reflect.field(mojo, "logger") != null) set("logger", logger(Reflect.field(mojo, "logger").getType()));
    }

    private Object logger(Class<?> type) {
        return Reflect.proxy((self, method, arguments) -> {
            if (method.getName().matches("warn|error")) note(arguments[0] + "\n");
            return method.getName().matches("is(Warn|Error)Enabled") ? true : null;
        }, type);
    }

    /** Surefire would put 1 for the number of the fork, where each slot needs its own. */
    private static Object withMarkedNumber(Object value) {
        if (value instanceof String) return ((String) value).replaceAll("\\$\\{surefire\\.(fork|thread)Number}", Fork.NUMBER);
        if (value instanceof File) return new File((String) withMarkedNumber(value.toString()));
        if (!(value instanceof Map)) return value;
        Map<Object, Object> marked = value instanceof Properties ? new Properties() : new HashMap<>();
        ((Map<?, ?>) value).forEach((name, inner) -> marked.put(name, withMarkedNumber(inner)));
        return marked;
    }

    private Object get(String name) throws IllegalAccessException {
        Field field = Reflect.field(mojo, name);
        return field == null ? null : field.get(mojo);
    }

    private void set(String name, Object value) throws IllegalAccessException {
        Field field = Reflect.field(mojo, name);
        if (field != null) field.set(mojo, value);
    }
}
