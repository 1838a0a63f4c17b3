package testrig;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;

/** The evidence of all agents, as a controller sees it. Of each class, the latest run counts. */
final class Gathered {
    private final List<File> files = new ArrayList<>();
    /** A run has a further file for each process that took it up after a crash. */
    private final Map<String, List<File>> runs = new LinkedHashMap<>();
    private final List<Json> failures = new ArrayList<>();

    Gathered(Json conclusion) throws IOException {
        for (String folder : new LinkedHashSet<>(conclusion.list("evidence", String.class))) {
            for (File file : new File(folder).listFiles()) files.add(file);
        }
        List<Json> heads = new ArrayList<>();
        for (File file : endingWith(Evidence.ENDING)) {
            try (BufferedReader reader = Files.newBufferedReader(file.toPath())) {
                String line = reader.readLine();
                if (line != null) heads.add(Json.of("file", file, "head", Json.parse(line)));
            }
        }
        heads.sort(Comparator.comparingLong(one -> one.object("head").number("time")));
        for (Json one : heads) {
            Json head = one.object("head");
            if (!head.is("resumes")) runs.remove(head.text("test"));
            runs.computeIfAbsent(head.text("test"), test -> new ArrayList<>()).add((File) one.get("file"));
        }
        for (File file : endingWith(".jsonl")) {
            for (Json failure : linesOf(file)) {
                failure.put("is_lost", file.getName().equals("failures-lost.jsonl"));
                failures.add(failure);
            }
        }
    }

    List<File> endingWith(String ending) {
        List<File> found = new ArrayList<>(files);
        found.removeIf(file -> !file.getName().endsWith(ending));
        return found;
    }

    /** The classes that have left any evidence. */
    List<String> tests() {
        LinkedHashSet<String> tests = new LinkedHashSet<>(runs.keySet());
        for (Json failure : failures) tests.add(failure.text("test").split("::")[0]);
        return new ArrayList<>(tests);
    }

    /** The entries of a class. One with an `id` and an `error` is a failure that the framework has not seen. */
    List<Json> entries(String test) throws IOException {
        List<Json> entries = new ArrayList<>();
        List<File> run = runs.getOrDefault(test, new ArrayList<>());
        for (File file : run) entries.addAll(linesOf(file));
        // A retry that has run to its end replaces a crash.
        boolean isSound = run.size() == 1 && entries.get(entries.size() - 1).is("ended");
        Map<String, Json> own = new LinkedHashMap<>();
        for (Json failure : failures) {
            boolean counts = failure.is("is_lost") || !isSound;
            if (counts && Cases.isWithin(failure.text("test"), test)) own.put(failure.text("id"), failure);
        }
        entries.addAll(own.values());
        return entries;
    }

    /** A crash may have cut the last line short. */
    private static List<Json> linesOf(File file) throws IOException {
        List<Json> lines = new ArrayList<>();
        String text = Json.textOf(file);
        for (int start = 0, end; (end = text.indexOf('\n', start)) >= 0; start = end + 1) {
            lines.add(Json.parse(text.substring(start, end)));
        }
        return lines;
    }
}
