package testrig;

import java.io.ByteArrayInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Map;

/** What tests print. It is kept in a file, which testrig shows while a test runs and after a crash. */
final class Capture {
    private static final String PATH = Link.SETTINGS.text("capture");
    private static final int MOST_READ = 64 << 10;
    private static PrintStream stream;

    private Capture() {}

    /** Takes the standard streams over. */
    static void start() throws IOException {
        PrintStream original = System.err;
        Thread main = Thread.currentThread();
        stream = new PrintStream(new FileOutputStream(PATH, true), true, "UTF-8");
        System.setIn(new ByteArrayInputStream(new byte[0]));
        System.setOut(stream);
        System.setErr(stream);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            if (Cases.isAnyRunning()) original.print(whereabouts(main));
        }));
    }

    static PrintStream stream() {
        return stream;
    }

    /** The end of what has been printed. With `clears`, the next call starts afresh. */
    static String take(boolean clears) {
        try (RandomAccessFile file = new RandomAccessFile(PATH, "rw")) {
            byte[] bytes = new byte[(int) Math.min(file.length(), MOST_READ)];
            file.seek(file.length() - bytes.length);
            file.readFully(bytes);
            if (clears && bytes.length > 0) file.setLength(0);
            return new String(bytes, StandardCharsets.UTF_8);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** The stacks that show where a test hangs, or who has called `System.exit`. */
    private static String whereabouts(Thread main) {
        StringBuilder text = new StringBuilder();
        for (Map.Entry<Thread, StackTraceElement[]> thread : Thread.getAllStackTraces().entrySet()) {
            String frames = Arrays.toString(thread.getValue());
            if (thread.getKey() != main && !frames.contains("System.exit") && !frames.contains("org.junit.")) continue;
            text.append("thread ").append(thread.getKey().getName()).append(" was\n");
            int start = text.length();
            for (StackTraceElement frame : thread.getValue()) {
                if (frame.toString().contains("java.lang.System.exit")) text.setLength(start);
                text.append("\tat ").append(frame).append('\n');
            }
        }
        return Cases.withoutFrameworks(text.toString());
    }
}
