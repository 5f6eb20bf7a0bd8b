package org.loadfuse.account;

import java.util.HashMap;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.BooleanSupplier;
import org.apache.jmeter.control.Controller;
import org.apache.jmeter.engine.util.NoThreadClone;
import org.apache.jmeter.testelement.AbstractTestElement;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jmeter.testelement.ThreadListener;
import org.apache.jmeter.threads.AbstractThreadGroup;
import org.apache.jmeter.threads.JMeterContextService;
import org.apache.jmeter.threads.JMeterThread;
import org.loadfuse.capture.Elements;
import org.loadfuse.capture.LastSteps;
import org.loadfuse.capture.Recorder;
import org.loadfuse.process.Fields;

/** Sits in a local thread group, and counts how its threads end. The fields are those of Python's `GroupAccount`. */
public final class GroupWatch extends AbstractTestElement implements ThreadListener, NoThreadClone {
    private static final int LAST_WORDS_MS = 200;

    public final transient AbstractThreadGroup group;

    private final transient Recorder wholeTest;
    private final transient BooleanSupplier isTestStopped;
    private final transient ThreadLocal<JMeterThread> current = new ThreadLocal<>();
    /** The threads, or the tasks of pooled ones, that a throwable has ended. They have yet to tell which. */
    private final transient Queue<Object> thrownOut = new ConcurrentLinkedQueue<>();
    private final transient Map<String, Object> counts = new HashMap<>();

    public GroupWatch(AbstractThreadGroup group, Recorder wholeTest, BooleanSupplier isTestStopped) {
        this.group = group;
        this.wholeTest = wholeTest;
        this.isTestStopped = isTestStopped;
        counts.put("name", Elements.written(group, TestElement.NAME));
    }

    @Override
    public void threadStarted() {
        JMeterThread thread = JMeterContextService.getContext().getThread();
        current.set(thread);
        wholeTest.lastSteps().reset();
        String name = group.getName();
        synchronized (this) {
            counts.put("name", name);
            add("started", 1);
            counts.merge("schedule_end_ms", thread.getEndTime(), (known, own) -> Math.max((Long) known, (Long) own));
        }
    }

    @Override
    public void threadFinished() {
        JMeterThread thread = current.get();
        current.remove();
        if (thread == null) {
            return;
        }
        boolean wasStopped = isTestStopped.getAsBoolean();
        if (isRunning(thread)) {
            awaitLastWords(thread);
        }
        LastSteps last = wholeTest.lastSteps();
        Controller loop = ((AbstractThreadGroup) thread.getTestTree().getArray()[0]).getSamplerController();
        // A Break also leaves it done, even if it has no end.
        boolean loopsRanOut = loop.isDone() && loop.getPropertyAsInt("LoopController.loops") != -1;
        boolean stoppedTheTest = !loopsRanOut && last.stoppedTheTest(group);
        synchronized (this) {
            add("ended", 1);
            add("ended_by_themselves", loopsRanOut || !wasStopped ? 1 : 0);
            add(last.endedOnError() ? "test_stops_on_error" : "test_stops_on_success", stoppedTheTest ? 1 : 0);
            if (!loopsRanOut && last.endedOnError()) {
                add("ended_on_error", 1);
                add("errors_left_ms", thread.getEndTime() - System.currentTimeMillis());
            }
        }
    }

    /** {@code kind} is what the throwable cost: a thread, or the result of one request. */
    synchronized void noteThrown(String kind, Throwable thrown) {
        add(kind, 1);
        counts.putIfAbsent("thrown", String.valueOf(thrown));
    }

    public Map<String, Object> describe() {
        for (Object ended = thrownOut.poll(); ended != null; ended = thrownOut.poll()) {
            hear(ended);
        }
        synchronized (this) {
            counts.put("active", group.getNumberOfThreads());
            return new HashMap<>(counts);
        }
    }

    /** Whatever ends a thread in order clears this first. A throwable does not. */
    static boolean isRunning(JMeterThread thread) {
        return (Boolean) Fields.read(JMeterThread.class, thread, "running");
    }

    /** JMeter logs exceptions. An {@code Error} goes on to the thread's handler, or into a pooled thread's task. */
    private void awaitLastWords(JMeterThread thread) {
        if (Elements.isOpenModel(group)) {
            Object task = ((Map<?, ?>) Fields.read(group.getClass(), group, "activeThreads")).get(thread);
            if (task != null) {
                thrownOut.add(task);
            }
            return;
        }
        Thread.UncaughtExceptionHandler usual = Thread.currentThread().getUncaughtExceptionHandler();
        Thread.currentThread().setUncaughtExceptionHandler((dying, thrown) -> {
            noteThrown("crashed", thrown);
            usual.uncaughtException(dying, thrown);
        });
        thrownOut.add(Thread.currentThread());
    }

    private void hear(Object ended) {
        try {
            if (ended instanceof Thread) {
                ((Thread) ended).join(LAST_WORDS_MS);
            } else {
                ((Future<?>) ended).get(LAST_WORDS_MS, TimeUnit.MILLISECONDS);
            }
        } catch (ExecutionException failure) {
            noteThrown("crashed", failure.getCause());
        } catch (InterruptedException | TimeoutException | CancellationException ignored) {
            // It has nothing to tell.
        }
    }

    private void add(String name, long more) {
        counts.merge(name, more, (sum, same) -> (Long) sum + more);
    }
}
