package testrig;

import java.io.File;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.inject.Inject;
import javax.inject.Named;
import javax.inject.Singleton;
import org.apache.maven.AbstractMavenLifecycleParticipant;
import org.apache.maven.execution.MavenExecutionRequest;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.execution.MojoExecutionEvent;
import org.apache.maven.execution.MojoExecutionListener;
import org.apache.maven.execution.ProjectExecutionEvent;
import org.apache.maven.execution.ProjectExecutionListener;
import org.apache.maven.lifecycle.internal.MojoExecutor;
import org.apache.maven.plugin.AbstractMojoExecutionException;
import org.apache.maven.plugin.MojoExecution;
import org.apache.maven.plugin.MojoExecutionException;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.PlexusContainer;

/**
 * The controller, inside Maven. Each module is built as usual, but surefire and all steps after it
 * are put off. Surefire then runs once to list its classes. After all tests, the steps that were put
 * off run in their order, and surefire is told what the workers have seen.
 */
@Named("testrig")
@Singleton
public final class MavenExtension extends AbstractMavenLifecycleParticipant implements ProjectExecutionListener, MojoExecutionListener {
    private final PlexusContainer container;
    private final Map<MavenProject, List<MojoExecution>> postponed = new LinkedHashMap<>();
    private final Map<MojoExecution, SurefireStep> steps = new HashMap<>();
    private boolean hasSurefire;

    @Inject
    public MavenExtension(PlexusContainer container) {
        this.container = container;
        // Surefire would name its provider in the summary, once for each module.
        System.setProperty("org.slf4j.simpleLogger.log.org.apache.maven.surefire", "warn");
    }

    private static boolean isSurefire(MojoExecution execution) {
        return execution.getArtifactId().equals("maven-surefire-plugin") && execution.getGoal().equals("test");
    }

    @Override
    public synchronized void beforeProjectLifecycleExecution(ProjectExecutionEvent event) {
        List<MojoExecution> plan = event.getExecutionPlan();
        int end = 0;
        while (end < plan.size() && !isSurefire(plan.get(end))) end++;
        if (end < plan.size()) {
            hasSurefire = true;
        } else {
            // A module without tests may report on those of others.
            while (hasSurefire && end > 0 && isLate(plan.get(end - 1))) end--;
        }
        // Maven notes a phase only when the next one begins, and other modules ask for that note.
        for (MojoExecution execution : plan.subList(0, end)) {
            if (!isLate(execution) && end < plan.size()) event.getProject().addLifecyclePhase(execution.getLifecyclePhase());
        }
        List<MojoExecution> rest = plan.subList(end, plan.size());
        postponed.computeIfAbsent(event.getProject(), project -> new ArrayList<>()).addAll(rest);
        rest.clear();
    }

    private static boolean isLate(MojoExecution execution) {
        return execution.getLifecyclePhase() == null || execution.getLifecyclePhase().equals("test");
    }

    @Override
    public synchronized void afterProjectExecutionFailure(ProjectExecutionEvent event) {
        postponed.remove(event.getProject());
    }

    @Override
    public void beforeMojoExecution(MojoExecutionEvent event) throws MojoExecutionException {
        try {
            if (steps.containsKey(event.getExecution())) steps.get(event.getExecution()).configure(event.getMojo());
        } catch (ReflectiveOperationException error) {
            throw new MojoExecutionException("testrig cannot configure this version of surefire", error);
        }
    }

    @Override
    public void afterSessionEnd(MavenSession session) {
        session.getRequest().setExecutionListener(null);
        try {
            boolean isBroken = list(session);
            Json conclusion = Link.hear().object("conclude");
            if (conclusion.is("is_whole")) conclude(session, new Gathered(conclusion), isBroken);
            else stopServices(session);
        } catch (Exception | LinkageError error) {
            error.printStackTrace();
            Link.refuse("testrig's extension of Maven failed: " + error);
        }
    }

    /** Tells the workers what to run. Returns whether a part of the build has failed. */
    private boolean list(MavenSession session) throws Exception {
        List<Json> forks = new ArrayList<>();
        StringBuilder errors = new StringBuilder();
        for (Throwable error : session.getResult().getExceptions()) errors.append(describe(error)).append('\n');
        if (errors.indexOf("No compiler is provided") >= 0) Link.refuse("Maven has no compiler; install a JDK, or set JAVA_HOME to one");
        Set<String> names = new HashSet<>();
        for (Map.Entry<MavenProject, List<MojoExecution>> module : postponed.entrySet()) {
            for (MojoExecution execution : module.getValue()) {
                if (!isSurefire(execution)) continue;
                SurefireStep step = new SurefireStep(module.getKey().getBasedir(), execution.getExecutionId(), names);
                steps.put(execution, step);
                String error = step.list(() -> execute(session, module.getKey(), execution));
                if (error != null) errors.append(error).append('\n');
                if (step.fork != null) forks.add(step.fork);
            }
        }
        File file = Link.file("forks.json");
        Json.of("forks", forks, "errors", errors.toString()).write(file);
        Json variables = Json.of("TESTRIG_FORKS", file, "TESTRIG_JAVA", ForkAgent.java(), "TESTRIG_BUILT_IN", Link.root());
        Link.say("started", Json.of("variables", variables));
        return errors.length() > 0;
    }

    private void conclude(MavenSession session, Gathered gathered, boolean isBroken) throws Exception {
        boolean hasFailedTests = isBroken, fails = isBroken;
        String fault = null;
        for (Map.Entry<MavenProject, List<MojoExecution>> module : postponed.entrySet()) {
            for (MojoExecution execution : module.getValue()) {
                SurefireStep step = steps.get(execution);
                SurefireStep.Run run = () -> execute(session, module.getKey(), execution);
                if (step != null && step.isBroken) break;
                if (step != null && !step.gather(gathered)) continue;
                String error = step == null ? run.run() : step.replay(run, gathered);
                boolean isOfTests = step != null && step.hasFailedTests;
                hasFailedTests |= isOfTests;
                fails |= error != null;
                if (error != null && !isOfTests) {
                    System.out.println(error);
                    if (fault == null) fault = error.split("\\R")[0];
                }
                // Maven would stop here. If failed tests may be forgiven, later gates must still have their say.
                if (error != null && !(isOfTests && Link.SETTINGS.number("retries") > 0)) break;
            }
        }
        fails &= !MavenExecutionRequest.REACTOR_FAIL_NEVER.equals(session.getRequest().getReactorFailureBehavior());
        Link.say("expected", hasFailedTests ? 1 : 0);
        if (fails && fault != null) Link.say("fault", fault);
        // Maven would only repeat the failures that testrig has shown.
        if (fails || isBroken) System.exit(fails ? 1 : 0);
    }

    /** Another agent reports and judges. This one only ends what its own build has started, as by `docker:stop`. */
    private void stopServices(MavenSession session) throws Exception {
        for (Map.Entry<MavenProject, List<MojoExecution>> module : postponed.entrySet()) {
            for (MojoExecution execution : module.getValue()) {
                if (execution.getGoal().startsWith("stop")) execute(session, module.getKey(), execution);
            }
        }
    }

    /** Runs one step of a module. Returns why it has failed, or null. */
    private String execute(MavenSession session, MavenProject project, MojoExecution execution) throws Exception {
        List<Object> arguments = new ArrayList<>();
        Collections.addAll(arguments, session, Collections.singletonList(execution));
        Method execute = null;
        for (Method method : MojoExecutor.class.getMethods()) {
            if (method.getName().equals("execute") && method.getParameterTypes()[1] == List.class) execute = method;
        }
        // Maven 3 also takes an index of the projects.
        if (execute.getParameterCount() == 3) {
            arguments.add(execute.getParameterTypes()[2].getConstructor(List.class).newInstance(session.getProjects()));
        }
        ClassLoader loader = Thread.currentThread().getContextClassLoader();
        MojoExecutor executor = container.lookup(MojoExecutor.class);
        session.setCurrentProject(project);
        if (project.getClassRealm() != null) Thread.currentThread().setContextClassLoader(project.getClassRealm());
        try {
            execute.invoke(executor, arguments.toArray());
            return null;
        } catch (InvocationTargetException error) {
            return describe(error.getCause());
        } finally {
            Thread.currentThread().setContextClassLoader(loader);
        }
    }

    private static String describe(Throwable error) {
        String text = String.valueOf(error.getMessage()).replaceAll("\\e\\[[0-9;]*m", "");
        if (!(error.getCause() instanceof AbstractMojoExecutionException)) return text;
        String more = ((AbstractMojoExecutionException) error.getCause()).getLongMessage();
        return more == null || text.contains(more.trim()) ? text : text + "\n" + more;
    }

    @Override
    public void beforeProjectExecution(ProjectExecutionEvent event) {}

    @Override
    public void afterProjectExecutionSuccess(ProjectExecutionEvent event) {}

    @Override
    public void afterMojoExecutionSuccess(MojoExecutionEvent event) {}

    @Override
    public void afterExecutionFailure(MojoExecutionEvent event) {}
}
