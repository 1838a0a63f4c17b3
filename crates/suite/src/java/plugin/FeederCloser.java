package testrig;

import java.io.Closeable;
import java.io.IOException;
import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicReference;

/**
 * After a fork has ended, Debian's surefire waits for the thread that feeds it commands, which wakes
 * only for a ping every ten seconds. This closes the feed at once, as other builds do themselves.
 */
final class FeederCloser extends Thread {
    private static final int PAUSE_MILLISECONDS = 20;

    private final Thread surefire = Thread.currentThread();

    FeederCloser() {
        setDaemon(true);
    }

    @Override
    public void run() {
        try {
            while (!isWaitingForStreams()) Thread.sleep(PAUSE_MILLISECONDS);
            for (Thread thread : Thread.getAllStackTraces().keySet()) {
                if (!thread.getClass().getSimpleName().equals("StreamFeeder")) continue;
                Field field = Reflect.field(thread, "input");
                Object input = field == null ? null : field.get(thread);
                if (input instanceof AtomicReference) input = ((AtomicReference<?>) input).get();
                if (input != null && input.getClass().getSimpleName().equals("TestLessInputStream")) ((Closeable) input).close();
            }
        } catch (InterruptedException | IllegalAccessException | IOException over) {
            // The step has ended, or the next ping will end it.
        }
    }

    private boolean isWaitingForStreams() {
        return surefire.getState() == State.WAITING
                && Arrays.stream(surefire.getStackTrace()).anyMatch(frame -> frame.getMethodName().equals("waitUntilDone"));
    }
}
