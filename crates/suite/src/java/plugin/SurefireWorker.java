package testrig;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.lang.reflect.Constructor;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.Timer;
import java.util.TimerTask;

/** The JVM of one module. It gives each class to the provider that surefire has chosen, as surefire's own forks do. */
public final class SurefireWorker {
    private static final String BOOTER = "org.apache.maven.surefire.booter.";
    private static final ClassLoader LOADER = ClassLoader.getSystemClassLoader();
    /** Surefire too ends a JVM whose shutdown hooks hang, and does not fail it for that. */
    private static final long LONGEST_EXIT_SECONDS = 20;

    private final Timer timer = new Timer("testrig", true);
    private final Fork fork;
    private boolean isUsed;

    private SurefireWorker(Fork fork) {
        this.fork = fork;
    }

    /** The argument is the index of the fork. */
    public static void main(String[] arguments) throws Exception {
        Json recorded = Fork.recorded(), first = Json.read(MavenWorker.handover());
        MavenWorker.handover().delete();
        SurefireWorker worker = new SurefireWorker(MavenWorker.forksOf(recorded).get(Integer.parseInt(arguments[0])));
        Json facts = worker.fork.facts;
        Capture.start();
        facts.object("system").forEach((name, value) -> System.setProperty(name, (String) value));
        LOADER.setDefaultAssertionStatus("true".equals(facts.object("booter").get("enableAssertions")));
        Link.serve(first, MavenWorker.listing(recorded), worker::takes, worker::run).write(MavenWorker.handover());
        worker.after(LONGEST_EXIT_SECONDS, () -> Runtime.getRuntime().halt(0));
        System.exit(0);
    }

    private boolean takes(String id) {
        return fork.classes.containsKey(id) && (fork.facts.is("reuses") || !isUsed);
    }

    private TimerTask after(long seconds, Runnable action) {
        TimerTask task = new TimerTask() {
            @Override
            public void run() {
                action.run();
            }
        };
        if (seconds > 0) timer.schedule(task, seconds * 1000);
        return task;
    }

    private void run(Cases cases) throws Exception {
        isUsed = true;
        String name = fork.classes.get(cases.test);
        Properties booter = new Properties();
        booter.putAll(fork.facts.object("booter"));
        if (!cases.skip.isEmpty()) booter.setProperty("requestedTest", without(booter.getProperty("requestedTest", ""), cases, name));
        TimerTask timeout = after(fork.facts.number("seconds"), () -> {
            Capture.stream().println("the class took longer than surefire's forkedProcessTimeoutInSeconds");
            System.exit(1);
        });
        Recorder recorder = new Recorder(cases, name, !booter.getProperty("rerunFailingTestsCount", "0").equals("0"));
        try {
            Object provider = provider(booter, recorder.factory());
            Reflect.method(provider.getClass(), "invoke", 1).invoke(provider, Class.forName(name, false, LOADER));
        } finally {
            timeout.cancel();
            recorder.finish();
        }
    }

    /** Adds to a value of `-Dtest` that the methods which have had their turn are left out. */
    private static String without(String requested, Cases cases, String name) {
        List<String> patterns = new ArrayList<>();
        if (!requested.isEmpty()) patterns.add(requested);
        for (String id : cases.skip) {
            String rest = id.substring(cases.test.length()).split("[(\\[{]")[0];
            int end = rest.lastIndexOf("::");
            if (end < 0) continue;
            String owner = rest.substring(0, end).replace("::", "$");
            owner = owner.contains(".") ? owner.substring(1) : name + owner;
            String method = rest.substring(end + 2).replaceAll("[,+#!%]", "?");
            patterns.add("!" + owner.replace('.', '/') + "#" + method + "+" + method + "[*");
        }
        return String.join(",", patterns);
    }

    /** Makes the provider as surefire does where it has no fork, so that it expects no commands from Maven. */
    private static Object provider(Properties booter, Object reporters) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        booter.store(bytes, null);
        Object settings = Class.forName(BOOTER + "BooterDeserializer").getConstructor(InputStream.class)
                .newInstance(new ByteArrayInputStream(bytes.toByteArray()));
        Object startup = Reflect.call(settings, "getStartupConfiguration", "getProviderConfiguration");
        Constructor<?> constructor = Class.forName(BOOTER + "ProviderFactory").getConstructors()[0];
        Object factory = constructor.newInstance(startup, Reflect.call(settings, "deserialize"), LOADER, reporters);
        return Reflect.method(factory.getClass(), "createProvider", 1).invoke(factory, false);
    }
}
