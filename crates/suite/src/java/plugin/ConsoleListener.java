package testrig;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;

/** Turns the JUnit Platform's events for one class into cases. */
final class ConsoleListener implements TestExecutionListener {
    private final Cases cases;
    /** How many tests and factories of tests were listed. */
    private final int listed;
    private final Set<TestIdentifier> ended = new HashSet<>();
    private TestPlan plan;

    ConsoleListener(Cases cases, int listed) {
        this.cases = cases;
        this.listed = listed;
    }

    static Optional<String> classOf(TestIdentifier node) {
        return node.getSource().filter(ClassSource.class::isInstance).map(source -> ((ClassSource) source).getClassName());
    }

    static List<TestIdentifier> leaves(TestPlan plan, TestIdentifier node) {
        List<TestIdentifier> leaves = new ArrayList<>();
        for (TestIdentifier child : plan.getChildren(node)) leaves.addAll(leaves(plan, child));
        if (leaves.isEmpty() && node.getParentId().isPresent()) leaves.add(node);
        return leaves;
    }

    static String idOf(Cases cases, TestPlan plan, TestIdentifier node) {
        if (!node.getParentId().isPresent()) return null;
        boolean isClass = !node.isTest() && classOf(node).isPresent();
        Optional<TestIdentifier> owner = isClass ? Optional.of(node) : plan.getParent(node);
        while (owner.isPresent() && !classOf(owner.get()).isPresent()) owner = plan.getParent(owner.get());
        String name = isClass ? null : node.getLegacyReportingName();
        return cases.idOf(cases.test, owner.flatMap(ConsoleListener::classOf).orElse(cases.test), name);
    }

    @Override
    public void testPlanExecutionStarted(TestPlan started) {
        plan = started;
        int found = plan.getRoots().stream().mapToInt(engine -> leaves(plan, engine).size()).sum();
        if (found < listed) cases.end(null, "failed", "JUnit listed " + listed + " tests in it, and now finds " + found);
    }

    @Override
    public void executionStarted(TestIdentifier node) {
        if (node.isTest()) cases.begin(idOf(cases, plan, node));
    }

    @Override
    public void executionSkipped(TestIdentifier node, String reason) {
        endAll(node, "skipped", reason == null ? "" : reason);
    }

    @Override
    public synchronized void executionFinished(TestIdentifier node, TestExecutionResult result) {
        String why = result.getThrowable().map(Cases::traceOf).orElse("");
        if (result.getStatus() == TestExecutionResult.Status.SUCCESSFUL) {
            if (ended.add(node) && node.isTest()) cases.end(idOf(cases, plan, node), "passed", "");
        } else if (result.getStatus() == TestExecutionResult.Status.ABORTED) {
            endAll(node, "skipped", why);
        } else if (!endAll(node, "failed", why)) {
            cases.end(idOf(cases, plan, node), "failed", why);
        }
    }

    /** Gives a verdict to a test, or to those of a container that have none. Returns whether there were any. */
    private synchronized boolean endAll(TestIdentifier node, String outcome, String why) {
        List<TestIdentifier> pending = leaves(plan, node);
        if (node.isTest() && !pending.contains(node)) pending.add(node);
        pending.removeIf(test -> !ended.add(test));
        for (TestIdentifier test : pending) cases.end(idOf(cases, plan, test), outcome, why);
        return !pending.isEmpty();
    }
}
