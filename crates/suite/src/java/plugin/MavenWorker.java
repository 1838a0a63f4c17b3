package testrig;

import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * The process of a slot. Each module needs a JVM of its own, so this one starts them in turn. A
 * child follows the orders itself, and leaves the first that is not for it in a file.
 */
public final class MavenWorker {
    /** The id of the result that has the errors of the build. */
    private static final String BUILD = "maven build";
    private static volatile Process child;

    private MavenWorker() {}

    static File handover() {
        return new File(Link.SETTINGS.text("capture") + "-order");
    }

    static List<Fork> forksOf(Json recorded) {
        List<Fork> forks = new ArrayList<>();
        for (Json facts : recorded.list("forks", Json.class)) forks.add(new Fork(facts));
        return forks;
    }

    /** A module counts as a file, so that a slot seldom has to change its JVM. */
    static Json listing(Json recorded) {
        List<Json> tests = new ArrayList<>();
        if (!recorded.text("errors").isEmpty()) tests.add(Json.of("id", BUILD));
        List<Fork> forks = forksOf(recorded);
        for (Fork fork : forks) {
            String module = forks.size() == 1 ? null : fork.idOf("pom.xml");
            for (String id : fork.classes.keySet()) tests.add(Json.of("id", id, "file", module));
        }
        return Json.of("tests", tests, "has_units", true);
    }

    private static Json options(List<Fork> forks) {
        Json options = Json.of("resumes", true, "splits", true);
        for (Fork fork : forks) {
            for (String name : new String[] {"at_once", "seconds", "most_failures"}) {
                long most = Math.max(options.number(name), fork.facts.get(name) == null ? 0 : fork.facts.number(name));
                if (most > 0) options.put(name, most);
            }
        }
        if (Link.SETTINGS.number("retries") > 0) options.remove("most_failures");
        return options;
    }

    public static void main(String[] arguments) throws Exception {
        Json recorded = Fork.recorded();
        List<Fork> forks = forksOf(recorded);
        Runtime.getRuntime().addShutdownHook(new Thread(MavenWorker::awaitLastWords));
        Link.say("started", options(forks));
        // With one module, its JVM starts before the first order.
        Json order = forks.size() == 1 ? follow(0, forks.get(0), new Json()) : null;
        while (true) {
            order = Link.serve(order, listing(recorded), BUILD::equals, cases -> cases.end(null, "failed", recorded.text("errors")));
            if (order.containsKey("finish")) return;
            String id = order.object("run_all").list("tests", Json.class).get(0).text("id");
            int index = 0;
            while (!forks.get(index).classes.containsKey(id)) index++;
            order = follow(index, forks.get(index), order);
        }
    }

    /** Returns the order that the child has left. If it has died, so does this process. */
    private static Json follow(int index, Fork fork, Json order) throws Exception {
        order.write(handover());
        child = fork.start(SurefireWorker.class.getName(), Integer.toString(index));
        int code = child.waitFor();
        if (code != 0 || !handover().exists()) System.exit(code);
        return Json.read(handover());
    }

    /** A child that is interrupted says where its test was. */
    private static void awaitLastWords() {
        try {
            if (child != null) child.waitFor(2, TimeUnit.SECONDS);
        } catch (InterruptedException ignored) {
            Thread.currentThread().interrupt();
        }
    }
}
