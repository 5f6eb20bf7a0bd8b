package org.loadfuse.link;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import net.minidev.json.JSONValue;
import org.loadfuse.process.Threads;

/** Messages to an evaluator, with a limit on how long each reply may take. */
public final class Conversation implements AutoCloseable {
    private static final int WAITS_PER_SECOND = 10;

    private final Evaluator evaluator;
    private final ExecutorService caller =
            Executors.newSingleThreadExecutor(task -> Threads.unstarted("evaluator", task));

    public Conversation(Evaluator evaluator) {
        this.evaluator = evaluator;
    }

    public Map<String, Object> say(Map<String, Object> message, int timeoutSeconds) throws IOException {
        return say(message, ByteBuffer.allocateDirect(0), timeoutSeconds);
    }

    @SuppressWarnings("unchecked")
    public Map<String, Object> say(Map<String, Object> message, ByteBuffer records, int timeoutSeconds)
            throws IOException {
        Future<String> reply = caller.submit(() -> evaluator.exchange(JSONValue.toJSONString(message), records));
        // Many short waits, so that a pause of this whole JVM uses up only one.
        for (int waits = 0; waits < timeoutSeconds * WAITS_PER_SECOND; waits++) {
            try {
                Object parsed = JSONValue.parse(reply.get(1000 / WAITS_PER_SECOND, TimeUnit.MILLISECONDS));
                if (parsed instanceof Map) {
                    return (Map<String, Object>) parsed;
                }
                throw new IOException("its reply was garbled");
            } catch (ExecutionException failure) {
                throw new IOException(failure.getCause().getMessage(), failure);
            } catch (TimeoutException | InterruptedException stillWaiting) {
                continue;
            }
        }
        throw new IOException("it gave no answer for " + timeoutSeconds + " s");
    }

    @Override
    public void close() {
        // Any call to a host would wait for its interpreter, which may be frozen.
        if (evaluator instanceof PythonChild) {
            ((PythonChild) evaluator).end();
        }
        caller.shutdown();
    }
}
