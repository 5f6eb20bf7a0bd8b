package org.loadfuse.gui;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import javax.swing.SwingUtilities;
import org.loadfuse.link.Conversation;
import org.loadfuse.link.PythonChild;
import org.loadfuse.process.Threads;

/** Has Python check drafts, off the event thread. Its process lives only while checks keep coming. */
final class RuleCheck {
    private static final int TIMEOUT_SECONDS = 30;
    private static final int IDLE_SECONDS = 10;

    private final ScheduledExecutorService worker =
            Executors.newSingleThreadScheduledExecutor(task -> Threads.unstarted("rule check", task));
    /** A child that is stuck in a user's code would not notice that JMeter has gone. */
    private Thread shutdownHook;
    private Conversation conversation;
    private Future<?> idleClose;
    private volatile Draft wanted;

    /** Call on the event thread. The reply arrives there too, unless it is no longer wanted by then. */
    void ask(Draft draft, Consumer<Map<String, Object>> onReply) {
        wanted = draft;
        worker.execute(() -> {
            if (wanted == draft) {
                Map<String, Object> reply = check(draft);
                SwingUtilities.invokeLater(() -> {
                    if (wanted == draft) {
                        onReply.accept(reply);
                    }
                });
            }
        });
    }

    void cancel() {
        wanted = null;
    }

    private Map<String, Object> check(Draft draft) {
        try {
            open();
            Map<String, Object> reply = conversation.say(draft.fragmentsMessage, TIMEOUT_SECONDS);
            return reply.containsKey("errors") ? reply : conversation.say(draft.message, TIMEOUT_SECONDS);
        } catch (IOException cause) {
            close();
            return Map.of("errors", List.of("Python could not check the rules: " + cause.getMessage()));
        } finally {
            // Python would keep the modules that a config's functions import, and miss later edits to them.
            if (draft.readsConfig) {
                close();
            }
        }
    }

    private void open() throws IOException {
        if (conversation == null) {
            conversation = new Conversation(new PythonChild());
            shutdownHook = Threads.unstarted("end rule check", conversation::close);
            Runtime.getRuntime().addShutdownHook(shutdownHook);
        } else {
            idleClose.cancel(false);
        }
        idleClose = worker.schedule(this::close, IDLE_SECONDS, TimeUnit.SECONDS);
    }

    private void close() {
        if (conversation != null) {
            idleClose.cancel(false);
            conversation.close();
            conversation = null;
            Runtime.getRuntime().removeShutdownHook(shutdownHook);
        }
    }
}
