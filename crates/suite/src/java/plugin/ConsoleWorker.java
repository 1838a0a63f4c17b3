package testrig;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.OutputStream;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.platform.engine.DiscoveryFilter;
import org.junit.platform.engine.DiscoverySelector;
import org.junit.platform.engine.Filter;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.UniqueId;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.EngineDiscoveryResult;
import org.junit.platform.launcher.EngineFilter;
import org.junit.platform.launcher.Launcher;
import org.junit.platform.launcher.LauncherDiscoveryListener;
import org.junit.platform.launcher.LauncherDiscoveryRequest;
import org.junit.platform.launcher.LauncherSession;
import org.junit.platform.launcher.LauncherSessionListener;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/**
 * A worker inside JUnit's console launcher. The launcher reads its own flags and makes a request of
 * them. This listener takes over from there, and never gives the thread back.
 */
public final class ConsoleWorker implements LauncherSessionListener, LauncherDiscoveryListener {
    private static final String REPORTER = "org.junit.platform.reporting.legacy.xml.LegacyXmlReportGeneratingListener";
    private static final String OPEN_REPORTS = "junit.platform.reporting.open.xml.enabled";
    private static final String WHOLE_CLASSES = "(Class|ClasspathRoot|Package|Module)Selector";
    private static final AtomicBoolean HAS_TAKEN_OVER = new AtomicBoolean();
    private static final ByteArrayOutputStream COMPLAINTS = new ByteArrayOutputStream();
    private static LauncherSession latestSession;
    private static boolean isListing;

    /** The children of the engines, by the id of their class. */
    private final Map<String, List<TestIdentifier>> units = new LinkedHashMap<>();
    private LauncherDiscoveryRequest request;
    private Launcher launcher;
    private TestPlan plan;

    /** As an agent, the plugin is on the class path, where JUnit finds its listeners. */
    public static void premain(String argument) {
        // The launcher names a wrong flag in one line, and then prints all of its help.
        PrintStream original = System.err;
        System.setErr(new PrintStream(new OutputStream() {
            @Override
            public void write(int one) {
                original.write(one);
                if (!HAS_TAKEN_OVER.get()) COMPLAINTS.write(one);
            }
        }));
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            String first = COMPLAINTS.toString().trim().split("\\R")[0];
            if (!HAS_TAKEN_OVER.get() && !first.isEmpty()) Link.say("fault", "JUnit's console launcher has not started: " + first);
        }));
    }

    public ConsoleWorker() {}

    @Override
    public void launcherSessionOpened(LauncherSession session) {
        latestSession = session;
    }

    @Override
    public void engineDiscoveryFinished(UniqueId engine, EngineDiscoveryResult result) {
        if (!isListing || result.getStatus() != EngineDiscoveryResult.Status.FAILED) return;
        result.getThrowable().ifPresent(Throwable::printStackTrace);
        Link.refuse("JUnit's engine " + engine + " failed to discover tests");
    }

    @Override
    public void launcherDiscoveryStarted(LauncherDiscoveryRequest typed) {
        if (HAS_TAKEN_OVER.getAndSet(true)) return;
        request = typed;
        if (request.getConfigurationParameters().getBoolean(OPEN_REPORTS).orElse(false)) {
            Link.refuse(OPEN_REPORTS + " needs all tests in one process; leave it out, and use --reports-dir");
        }
        // The console's own session would print a tree and write reports after each class.
        latestSession.close();
        try (LauncherSession session = LauncherFactory.openSession()) {
            launcher = session.getLauncher();
            Json listing = list();
            Capture.start();
            Integer mostFailures = System.getenv("TESTRIG_FAIL_FAST") == null || Link.SETTINGS.number("retries") > 0 ? null : 1;
            Link.say("started", Json.of("resumes", true, "most_failures", mostFailures));
            Link.serve(null, listing, id -> true, this::run);
        } catch (Throwable error) {
            error.printStackTrace();
            Link.refuse("JUnit failed: " + error.toString().split("\\R")[0]);
        }
        System.exit(0);
    }

    private Json list() {
        isListing = true;
        plan = launcher.discover(request);
        isListing = false;
        for (TestIdentifier engine : plan.getRoots()) {
            for (TestIdentifier child : plan.getChildren(engine)) {
                String id = ConsoleListener.classOf(child).orElse(child.getLegacyReportingName());
                units.computeIfAbsent(id, name -> new ArrayList<>()).add(child);
            }
        }
        List<Json> tests = new ArrayList<>();
        for (String id : units.keySet()) tests.add(Json.of("id", id));
        return Json.of("tests", tests);
    }

    private void run(Cases cases) throws Exception {
        List<TestIdentifier> tops = units.get(cases.test);
        if (tops == null) throw new IllegalStateException("this process has not discovered " + cases.test);
        Set<String> wanted = new HashSet<>(), unwanted = new HashSet<>();
        for (TestIdentifier top : tops) {
            for (TestIdentifier leaf : ConsoleListener.leaves(plan, top)) {
                String id = ConsoleListener.idOf(cases, plan, leaf);
                boolean isDone = id != null && cases.skip.stream().anyMatch(done -> Cases.isWithin(done, id));
                (isDone || !cases.isWanted(id) ? unwanted : wanted).add(leaf.getUniqueId());
            }
        }
        List<TestExecutionListener> listeners = new ArrayList<>();
        listeners.add(new ConsoleListener(cases, wanted.size()));
        File reports = new File(Link.SETTINGS.text("capture") + "-reports");
        if (System.getenv("TESTRIG_REPORTS") != null) {
            Object reporter = Class.forName(REPORTER).getConstructor(Path.class, PrintWriter.class)
                    .newInstance(reports.toPath(), new PrintWriter(System.err, true));
            listeners.add((TestExecutionListener) reporter);
        }
        launcher.execute(narrowed(tops, wanted, unwanted), listeners.toArray(new TestExecutionListener[0]));
        Thread.interrupted();
        for (File report : reports.exists() ? reports.listFiles() : new File[0]) {
            cases.evidence.add(Json.of("report", report.getName(), "xml", Json.textOf(report)), true);
            report.delete();
        }
    }

    /** The request for one class. It scans nothing again, unless the command selects parts of classes. */
    private LauncherDiscoveryRequest narrowed(List<TestIdentifier> tops, Set<String> wanted, Set<String> unwanted) {
        LauncherDiscoveryRequestBuilder builder = LauncherDiscoveryRequestBuilder.request()
                .parentConfigurationParameters(request.getConfigurationParameters());
        List<DiscoverySelector> typed = request.getSelectorsByType(DiscoverySelector.class);
        boolean isByClass = typed.stream().allMatch(one -> one.getClass().getSimpleName().matches(WHOLE_CLASSES));
        if (isByClass && ConsoleListener.classOf(tops.get(0)).isPresent()) {
            builder.selectors(DiscoverySelectors.selectClass(ConsoleListener.classOf(tops.get(0)).get()));
        } else {
            builder.selectors(typed);
            for (Filter<?> filter : request.getFiltersByType(filterType())) builder.filters(filter);
        }
        List<UniqueId> prefixes = new ArrayList<>();
        List<String> engines = new ArrayList<>();
        for (TestIdentifier top : tops) {
            prefixes.add(top.getUniqueIdObject());
            top.getUniqueIdObject().getEngineId().ifPresent(engines::add);
        }
        PostDiscoveryFilter isOwn = descriptor -> {
            UniqueId id = descriptor.getUniqueId();
            // Jupiter's ids are the same in each discovery. Others may hold the text of a parameter.
            if (id.getEngineId().orElse("").equals("junit-jupiter")) return FilterResult.includedIf(wanted.contains(id.toString()));
            return FilterResult.includedIf(prefixes.stream().anyMatch(id::hasPrefix) && !unwanted.contains(id.toString()));
        };
        for (Filter<?> filter : request.getPostDiscoveryFilters()) builder.filters(filter);
        return builder.filters(EngineFilter.includeEngines(engines), isOwn).build();
    }

    @SuppressWarnings("unchecked")
    private static Class<DiscoveryFilter<?>> filterType() {
        return (Class<DiscoveryFilter<?>>) (Class<?>) DiscoveryFilter.class;
    }
}
