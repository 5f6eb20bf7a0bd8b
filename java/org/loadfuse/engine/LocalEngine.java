package org.loadfuse.engine;

import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.apache.jmeter.engine.StandardJMeterEngine;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jmeter.threads.AbstractThreadGroup;
import org.apache.jmeter.threads.PostThreadGroup;
import org.apache.jorphan.collections.HashTree;
import org.loadfuse.account.GroupWatch;
import org.loadfuse.account.LogWatch;
import org.loadfuse.capture.Elements;
import org.loadfuse.capture.Listener;
import org.loadfuse.capture.Recorder;
import org.loadfuse.capture.Transactions;
import org.loadfuse.plan.ListenerScope;
import org.loadfuse.plan.Plan;
import org.loadfuse.process.ExitStatus;
import org.loadfuse.process.Fields;
import org.loadfuse.process.Output;

/** A test that runs in this JVM. */
public final class LocalEngine implements Engines {
    /** How long interrupted threads get to end before the run is ended without them. */
    private static final int ABANDON_AFTER_SECONDS = 10;

    private final StandardJMeterEngine engine;
    private final Plan plan;
    private final Run run = new Run(this);
    private final List<GroupWatch> watches = new CopyOnWriteArrayList<>();
    private final LogWatch log = new LogWatch(watches);
    /** When the engine was first seen to have been stopped, by whomever; 0 until then. */
    private volatile long stoppedMs;
    private volatile boolean tearDownBegun;

    private LocalEngine(StandardJMeterEngine engine, Plan plan) {
        this.engine = engine;
        this.plan = plan;
    }

    /** Called by the first element that JMeter starts. Equips all of them, before any thread exists. */
    public static void start(Listener first) {
        LocalEngine local = current();
        if (local.plan.elements.stream().noneMatch(element -> element == first)) {
            throw unsupported();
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
            throw unsupported();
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
        Transactions transactions = plan.transactions();
        for (ListenerScope scope : plan.scopes) {
            Recorder recorder = new Recorder(run.buffer, scope.number, scope::coversCurrentSampler, transactions);
            scope.recordingElement.attach(recorder, run::finish);
            TestElement tap = recorder.new TransactionTap();
            scope.hiddenSamplers.forEach(sampler -> sampler.add(tap));
            TestElement monitor = recorder.new ForkMonitor();
            scope.forkedSamplers.forEach(sampler -> sampler.add(monitor));
            if (scope.number == ListenerScope.WHOLE_TEST) {
                watches.addAll(plan.groups.stream().map(group -> new GroupWatch(group, recorder, this::isStopped))
                        .collect(Collectors.toList()));
            }
        }
        watches.forEach(watch -> plan.addTo(watch.group, watch));
        log.listen(true);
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
        if (isStopped()) {
            // After a graceful stop, an Open Model Thread Group would keep the engine waiting for ever.
            plan.groups.stream().filter(group -> Elements.isOpenModel(group) && group.getNumberOfThreads() == 0)
                    .forEach(AbstractThreadGroup::tellThreadsToStop);
        }
        return Map.of("groups", watches.stream().map(GroupWatch::describe).collect(Collectors.toList()),
                "stopped_ms", stoppedMs, "stopped_from_outside", log.stoppedFromOutside);
    }

    private boolean isStopped() {
        if (stoppedMs == 0 && !tearDownBegun && !(Boolean) field(engine, "running")) {
            stoppedMs = System.currentTimeMillis();
        }
        return stoppedMs > 0;
    }

    @Override
    public void release() {
        log.listen(false);
    }

    @Override
    public void stop(int graceSeconds, boolean isHung) {
        state();
        boolean inTearDown = tearDownBegun;
        if (inTearDown && !isHung) {
            return;
        }
        List<AbstractThreadGroup> groups = plan.groups.stream().filter(group -> isTearDown(group) == inTearDown)
                .collect(Collectors.toList());
        // An immediate stop of the engine would also cut tearDown short, or end the JVM with status 1.
        engine.stopTest(false);
        run.later(graceSeconds, () -> interrupt(groups));
        run.later(graceSeconds + ABANDON_AFTER_SECONDS, () -> {
            if (haveThreads(groups)) {
                run.abandon("a sampler ignored its interruption, so tearDown and the dashboard were skipped");
            }
        });
    }

    private void interrupt(List<AbstractThreadGroup> groups) {
        boolean hadThreads = haveThreads(groups);
        groups.forEach(AbstractThreadGroup::tellThreadsToStop);
        // No group interrupts the requests on a fork's threads. While a thread is left, the next phase has not begun.
        if (hadThreads) {
            run.buffer.interruptRequests();
        }
    }

    private static boolean isTearDown(AbstractThreadGroup group) {
        return group instanceof PostThreadGroup;
    }

    private static boolean haveThreads(List<AbstractThreadGroup> groups) {
        return groups.stream().anyMatch(group -> group.numberOfActiveThreads() > 0);
    }

    private static Object field(StandardJMeterEngine engine, String name) {
        try {
            return Fields.read(StandardJMeterEngine.class, engine, name);
        } catch (IllegalStateException cause) {
            throw (IllegalStateException) unsupported().initCause(cause);
        }
    }

    /** Thrown from testStarted, it keeps the test from running unguarded. */
    private static IllegalStateException unsupported() {
        String message = "loadfuse cannot reach the engine of this test. It needs JMeter 5.5 or later, "
                + "and one test at a time in a JVM.";
        Output.error(message);
        ExitStatus.set(ExitStatus.BAD_INPUT);
        return new IllegalStateException(message);
    }
}
