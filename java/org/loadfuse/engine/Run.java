package org.loadfuse.engine;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.apache.jmeter.services.FileServer;
import org.loadfuse.capture.SampleBuffer;
import org.loadfuse.link.Conversation;
import org.loadfuse.link.Evaluator;
import org.loadfuse.link.Hosting;
import org.loadfuse.link.PythonChild;
import org.loadfuse.plan.Plan;
import org.loadfuse.process.ExitStatus;
import org.loadfuse.process.Output;
import org.loadfuse.process.Threads;

/** One test run: pumps the buffer to the evaluator ten times a second, and carries out what it decides. */
final class Run {
    private static final int TICK_MS = 100;
    /** Reading a large baseline takes a while. */
    private static final int START_TIMEOUT_SECONDS = 300;
    private static final String STOPPED_PROPERTY = "auto_stopped";
    private static final String REASON_PROPERTY = "loadfuse.reason";

    private static volatile boolean everStarted;

    final SampleBuffer buffer = new SampleBuffer();

    private final Engines engines;
    private final List<String> problems = new CopyOnWriteArrayList<>();
    private final CompletableFuture<Void> judged = new CompletableFuture<>();
    private Conversation conversation;
    private int graceSeconds;
    private int timeoutSeconds;
    private boolean stopping;
    private volatile boolean ending;
    /** What the process ends with if nothing better is learnt. */
    private volatile int status = ExitStatus.INCOMPLETE;

    Run(Engines engines) {
        this.engines = engines;
    }

    /** Returns false if the run is refused, so that no load may start. */
    boolean start() {
        System.clearProperty(STOPPED_PROPERTY);
        System.clearProperty(REASON_PROPERTY);
        everStarted = true;
        ExitStatus.follow(this::interrupt);
        try {
            Evaluator host = Hosting.evaluator().orElse(null);
            conversation = new Conversation(host == null ? PythonChild.take() : host);
            Map<String, Object> reply = conversation.say(firstMessage(), START_TIMEOUT_SECONDS);
            Output.show(reply);
            if (!reply.containsKey("exit")) {
                graceSeconds = (Integer) reply.get("grace_s");
                timeoutSeconds = (Integer) reply.get("timeout_s");
                Threads.daemon("pump", this::pump);
                return true;
            }
        } catch (IOException cause) {
            Output.error(cause.getMessage());
        }
        System.err.println("loadfuse: no load was started.");
        status = ExitStatus.BAD_INPUT;
        close();
        return false;
    }

    static boolean hasEverStarted() {
        return everStarted;
    }

    boolean isOver() {
        return ending;
    }

    /** Notes why not every sample can be judged. The evaluator then stops the test. */
    void report(String problem) {
        problems.add(problem);
    }

    /** Runs the task after a while, unless the run is over by then. */
    void later(int seconds, Runnable task) {
        Executor onOwnThread = due -> Threads.daemon("timer", due);
        CompletableFuture.delayedExecutor(seconds, TimeUnit.SECONDS, onOwnThread).execute(() -> {
            if (!ending) {
                task.run();
            }
        });
    }

    /** The test has ended: waits for the verdict, and makes it the exit status. */
    void finish() {
        awaitVerdict();
        ExitStatus.set(status);
    }

    /** Ends a run that JMeter cannot end by itself. */
    void abandon(String problem) {
        if (problem != null) {
            report(problem);
        }
        finish();
        ExitStatus.exitNow();
    }

    /** The JVM is exiting. */
    private int interrupt() {
        if (!ending) {
            report("JMeter was ended before the test was over");
        }
        awaitVerdict();
        return status;
    }

    private void awaitVerdict() {
        ending = true;
        judged.join();
    }

    private Map<String, Object> firstMessage() {
        Map<String, Object> message = message("start", engines.describe());
        message.put("properties", Plan.ownJMeterProperties());
        message.put("definitions", Hosting.ownDefinitions());
        message.put("plan_folder", FileServer.getFileServer().getBaseDir());
        message.put("plan_name", FileServer.getFileServer().getScriptName());
        return message;
    }

    private static Map<String, Object> message(String kind, Map<String, Object> ofEngines) {
        Map<String, Object> message = new HashMap<>(ofEngines);
        message.put("kind", kind);
        message.put("wall_ms", System.currentTimeMillis());
        message.put("steady_ms", TimeUnit.NANOSECONDS.toMillis(System.nanoTime()));
        return message;
    }

    private void pump() {
        try {
            long previousNanos = System.nanoTime();
            boolean last = false;
            while (!last) {
                Threads.sleep(TICK_MS - System.currentTimeMillis() % TICK_MS);
                last = ending;
                long nowNanos = System.nanoTime();
                // A longer gap was a pause here, which must not age the requests in flight.
                tick(last, Math.min(2L * TICK_MS, Math.round((nowNanos - previousNanos) / 1e6)));
                previousNanos = nowNanos;
            }
        } catch (IOException | RuntimeException | OutOfMemoryError cause) {
            String problem = "the evaluator was lost: " + cause.getMessage();
            Output.error(status == ExitStatus.INCOMPLETE ? "INCOMPLETE: " + problem : problem);
            stop(problem, false);
        } finally {
            close();
        }
    }

    private void tick(boolean last, long sinceLastMs) throws IOException {
        // In this order: the time must not run ahead of the records, nor the records of their contexts.
        Map<String, Object> message = last ? message("finish", engines.finalState())
                : message("samples", engines.state());
        ByteBuffer records = buffer.drain(sinceLastMs);
        message.put("contexts", buffer.contexts.takeNew());
        message.put("lost", buffer.lost());
        message.put("problems", problems);
        Map<String, Object> reply = conversation.say(message, records, timeoutSeconds);
        status = (Integer) reply.getOrDefault("exit", status);
        if (reply.containsKey("stop")) {
            stop((String) reply.get("stop"), reply.containsKey("is_hung"));
        }
        Output.show(reply);
    }

    /** The first reason stays. A second stop comes only for a tearDown that hangs after the first. */
    private void stop(String reason, boolean isHung) {
        boolean isFirst = !stopping;
        if (isFirst) {
            stopping = true;
            System.setProperty(REASON_PROPERTY, reason);
            System.setProperty(STOPPED_PROPERTY, "true");
        }
        if (!ending && (isFirst || isHung)) {
            engines.stop(isHung ? 0 : graceSeconds, isHung);
        }
    }

    private void close() {
        engines.release();
        if (conversation != null) {
            conversation.close();
        }
        judged.complete(null);
    }
}
