package testrig;

import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Properties;
import java.util.Set;
import java.util.jar.Attributes;
import java.util.jar.JarFile;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The plugin in a JVM that surefire itself has forked. It puts {@link Provider} in the place of JUnit's provider. */
public final class ForkAgent {
    static final String FORK = "fork.json", REPLAY = "replay.jsonl", PROVIDER = "providerConfiguration";
    static final String SHORT_LIVED = "-XX:TieredStopAtLevel=1";
    private static final String BOOTER = "org.apache.maven.surefire.booter.ForkedBooter";

    private static boolean lists;
    private static File folder;
    private static String classPath;
    private static boolean isManifestOnly;
    private static Properties booter;
    private static Properties system;

    private ForkAgent() {}

    static String java() {
        return new File(System.getProperty("java.home"), "bin/java").getPath();
    }

    /** The argument is `list:` or `replay:`, and the folder of the step. */
    public static void premain(String argument) throws Exception {
        lists = argument.startsWith("list:");
        folder = new File(argument.split(":", 2)[1]);
        classPath = System.getProperty("java.class.path");
        String command = System.getProperty("sun.java.command");
        isManifestOnly = !command.startsWith(BOOTER);
        // Java 8 adds the jars of agents.
        if (isManifestOnly) classPath = classPath.split(File.pathSeparator)[0];
        // The booter is given a folder, the name of a dump, its settings and the system properties.
        Matcher words = Pattern.compile(" (.*) \\S+jvmRun\\d+ (\\S+)(?: (\\S+))?")
                .matcher(command.substring((isManifestOnly ? classPath : BOOTER).length()));
        if (!words.matches()) throw new IllegalStateException("testrig does not know this fork of surefire's: " + command);
        File file = new File(words.group(1), words.group(2));
        booter = load(file);
        system = words.group(3) == null ? new Properties() : load(new File(words.group(1), words.group(3)));
        Properties changed = load(file);
        boolean isNew = Reflect.surefire("suite.RunResult").getName().contains(".api.");
        changed.setProperty(PROVIDER, isNew ? "testrig.Provider3" : "testrig.Provider");
        try (OutputStream out = new FileOutputStream(file)) {
            changed.store(out, null);
        }
    }

    private static Properties load(File file) throws IOException {
        Properties properties = new Properties();
        try (InputStream in = new FileInputStream(file)) {
            properties.load(in);
        }
        return properties;
    }

    /** Does the provider's work, and returns its `RunResult`. */
    static Object invoke(Object parameters, Class<?> parametersType) {
        try {
            Object reporters = Reflect.call(parameters, "getReporterFactory");
            if (lists) {
                record(Class.forName(booter.getProperty(PROVIDER)).getConstructor(parametersType).newInstance(parameters));
            } else {
                Replay.all(new File(folder, REPLAY), Reflect.call(reporters, "createTestReportListener", "createReporter"));
            }
            return Reflect.call(reporters, "close");
        } catch (ReflectiveOperationException | IOException error) {
            Throwable cause = error.getCause() == null ? error : error.getCause();
            throw new IllegalStateException(Cases.withoutFrameworks(Cases.traceOf(cause)));
        }
    }

    /** Notes the classes that have tests, and all that it takes to start this JVM again. */
    private static void record(Object provider) throws ReflectiveOperationException, IOException {
        Set<Class<?>> suites = new LinkedHashSet<>();
        for (Object suite : (Iterable<?>) Reflect.call(provider, "getSuites")) suites.add((Class<?>) suite);
        List<String> classes = new ArrayList<>();
        for (Class<?> suite : suites) {
            // A nested class runs with the one around it.
            boolean isNested = suite.getName().contains("$") && !Modifier.isStatic(suite.getModifiers());
            if (!isNested || !suites.contains(suite.getEnclosingClass())) classes.add(suite.getName());
        }
        List<String> arguments = new ArrayList<>(ManagementFactory.getRuntimeMXBean().getInputArguments());
        arguments.remove(arguments.lastIndexOf(SHORT_LIVED));
        arguments.removeIf(word -> word.endsWith("=list:" + folder));
        for (String name : System.getProperties().stringPropertyNames()) {
            if (name.equals("java.class.path") || name.matches("surefire\\..*\\.path")) system.setProperty(name, System.getProperty(name));
        }
        File file = new File(folder, FORK);
        Json.of("classes", classes, "java", java(), "arguments", arguments, "class_path", writeClassPath(),
                        "folder", new File("").getAbsolutePath(), "variables", System.getenv(), "booter", booter, "system", system,
                        "has_others", file.exists())
                .write(file);
    }

    /** Writes a jar that has only a class path, which may be too long for a command. Surefire removes its own. */
    private static File writeClassPath() throws IOException {
        List<String> entries = new ArrayList<>();
        if (isManifestOnly) {
            try (JarFile jar = new JarFile(classPath)) {
                for (String entry : jar.getManifest().getMainAttributes().getValue(Attributes.Name.CLASS_PATH).trim().split(" +")) {
                    entries.add(new File(classPath).getCanonicalFile().toURI().resolve(entry).toASCIIString());
                }
            }
        } else {
            for (String entry : classPath.split(File.pathSeparator)) entries.add(new File(entry).toURI().toASCIIString());
        }
        entries.add(ForkAgent.class.getProtectionDomain().getCodeSource().getLocation().toString());
        Manifest manifest = new Manifest();
        manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
        manifest.getMainAttributes().put(Attributes.Name.CLASS_PATH, String.join(" ", entries));
        File file = new File(folder, "surefirebooter.jar");
        new JarOutputStream(new FileOutputStream(file), manifest).close();
        return file;
    }
}
