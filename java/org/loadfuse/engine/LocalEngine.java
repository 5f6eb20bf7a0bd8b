package org.loadfuse.engine;

import java.lang.reflect.Field;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.apache.jmeter.engine.StandardJMeterEngine;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jmeter.threads.AbstractThreadGroup;
import org.apache.jmeter.threads.PostThreadGroup;
import org.apache.jorphan.collections.HashTree;
import org.loadfuse.capture.Elements;
import org.loadfuse.capture.ErrorStops;
import org.loadfuse.capture.Listener;
import org.loadfuse.capture.Recorder;
import org.loadfuse.plan.ListenerScope;
import org.loadfuse.plan.Plan;
import org.loadfuse.process.ExitStatus;
import org.loadfuse.process.Output;

/** A test that runs in this JVM. */
public final class LocalEngine implements Engines {
    /** How long interrupted threads get to end before the run is ended without them. */
    private static final int ABANDON_AFTER_SECONDS = 10;

    private final StandardJMeterEngine engine;
    private final Plan plan;
    private final Run run = new Run(this);
    private volatile List<ErrorStops> errorStops = List.of();
    private volatile boolean tearDownBegun;

    private LocalEngine(StandardJMeterEngine engine, Plan plan) {
        this.engine = engine;
        this.plan = plan;
    }

    /** Called by the first element that JMeter starts. Equips all of them, before any thread exists. */
    public static void start(Listener first) {
        LocalEngine local = current();
        if (local.plan.elements.stream().noneMatch(element -> element == first)) {
            throw unsupported(null);
        }
        local.start();
    }

    /** Returns what to do when the test ends. */
    static Runnable startIfWithoutElement() {
        if (Run.hasEverStarted()) {
            return () -> { };
        }
        LocalEngine local = current();
        local.start();
        return local.run::finish;
    }

    /** JMeter offers a listener neither its engine nor its tree. */
    private static LocalEngine current() {
        StandardJMeterEngine engine = (StandardJMeterEngine) field(null, "engine");
        if (engine == null) {
            throw unsupported(null);
        }
        return new LocalEngine(engine, new Plan((HashTree) field(engine, "test")));
    }

    private void start() {
        try {
            equip();
        } catch (RuntimeException cause) {
            // JMeter would only log this, run nothing, and exit with 0.
            Output.error("INCOMPLETE: the listener could not start: " + cause);
            ExitStatus.set(ExitStatus.INCOMPLETE);
            throw cause;
        }
    }

    private void equip() {
        plan.elements.forEach(RemoteEngines.AWAITED::remove);
        plan.elements.forEach(element -> element.attach(null, run::finish));
        if (!plan.hasWholeTestElement()) {
            plan.addWholeTestElement();
        }
        plan.findScopes();
        if (!run.start()) {
            plan.removeThreadGroups();
            return;
        }
        for (ListenerScope scope : plan.scopes) {
            Recorder recorder = new Recorder(run.buffer, scope.number, scope::coversCurrentSampler, "", null);
            scope.recordingElement.attach(recorder, run::finish);
            TestElement tap = recorder.new TransactionTap();
            scope.hiddenSamplers.forEach(sampler -> sampler.add(tap));
            TestElement monitor = recorder.new ForkMonitor();
            scope.forkedSamplers.forEach(sampler -> sampler.add(monitor));
        }
        errorStops = plan.watchForErrorStops();
    }

    @Override
    public Map<String, Object> describe() {
        Map<String, Object> described = plan.describe(UnaryOperator.identity());
        described.put("source", "local");
        return described;
    }

    @Override
    public Map<String, Object> state() {
        tearDownBegun |= plan.groups.stream().anyMatch(group -> isTearDown(group) && group.numberOfActiveThreads() > 0);
        int mainThreads = plan.groups.stream().filter(Elements::isMain)
                .mapToInt(AbstractThreadGroup::getNumberOfThreads).sum();
        List<String> endedByErrors = errorStops.stream().filter(ErrorStops::endedTheGroup)
                .map(watch -> Elements.written(watch.group, TestElement.NAME)).collect(Collectors.toList());
        return Map.of("main_threads", mainThreads, "ended_by_errors", endedByErrors);
    }

    @Override
    public void stop(int graceSeconds) {
        state();
        if (tearDownBegun) {
            return;
        }
        // An immediate stop of the engine would also cut tearDown short, or end the JVM with status 1.
        engine.stopTest(false);
        run.later(graceSeconds, this::interrupt);
        run.later(graceSeconds + ABANDON_AFTER_SECONDS, () -> {
            if (plan.groups.stream().anyMatch(LocalEngine::isLeftOver)) {
                run.abandon("a sampler ignored its interruption, so tearDown and the dashboard were skipped");
            }
        });
    }

    private void interrupt() {
        boolean hadThreads = plan.groups.stream().anyMatch(LocalEngine::isLeftOver);
        // Even groups with no thread left: until then, an Open Model Thread Group keeps the engine waiting.
        plan.groups.stream().filter(group -> !isTearDown(group)).forEach(AbstractThreadGroup::tellThreadsToStop);
        // No group interrupts the requests on a fork's threads. While a thread is left, none is tearDown's.
        if (hadThreads) {
            run.buffer.interruptRequests();
        }
    }

    private static boolean isTearDown(AbstractThreadGroup group) {
        return group instanceof PostThreadGroup;
    }

    private static boolean isLeftOver(AbstractThreadGroup group) {
        return !isTearDown(group) && group.numberOfActiveThreads() > 0;
    }

    private static Object field(StandardJMeterEngine engine, String name) {
        try {
            Field field = StandardJMeterEngine.class.getDeclaredField(name);
            field.setAccessible(true);
            return field.get(engine);
        } catch (ReflectiveOperationException cause) {
            throw unsupported(cause);
        }
    }

    /** Thrown from testStarted, it keeps the test from running unguarded. */
    private static IllegalStateException unsupported(Throwable cause) {
        String message = "loadfuse cannot reach the engine of this test. It needs JMeter 5.5 or later, "
                + "and one test at a time in a JVM.";
        Output.error(message);
        ExitStatus.set(ExitStatus.BAD_INPUT);
        return new IllegalStateException(message, cause);
    }
}
