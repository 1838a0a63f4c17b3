package testrig;

import java.io.BufferedOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.UUID;

/** What a worker leaves for the controller of one run of a class: a file with a line for each entry. */
final class Evidence {
    static final String ENDING = ".entries";
    private OutputStream file;

    Evidence(Json ordered) throws IOException {
        if (!ordered.is("counts")) return;
        file = new BufferedOutputStream(new FileOutputStream(Link.SETTINGS.text("records") + "-" + UUID.randomUUID() + ENDING));
        boolean resumes = !ordered.list("skip", String.class).isEmpty();
        add(Json.of("test", ordered.text("id"), "time", System.currentTimeMillis(), "resumes", resumes), true);
    }

    /** The file for other data of this slot's, by the ending of its name. */
    static File beside(String ending) {
        return new File(Link.SETTINGS.text("records") + ending);
    }

    /** An entry that `isUrgent` survives a crash. */
    synchronized void add(Json entry, boolean isUrgent) {
        try {
            if (file != null) file.write(entry.line());
            if (file != null && isUrgent) file.flush();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    synchronized void close() throws IOException {
        add(Json.of("ended", true), true);
        if (file != null) file.close();
        file = null;
    }
}
