package org.loadfuse.engine;

import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.jmeter.threads.AbstractThreadGroup;
import org.apache.jmeter.threads.PostThreadGroup;
import org.apache.jmeter.util.JMeterUtils;
import org.loadfuse.account.LogWatch;
import org.loadfuse.capture.Elements;
import org.loadfuse.capture.Listener;
import org.loadfuse.capture.Transactions;
import org.loadfuse.plan.ControllerPlan;
import org.loadfuse.plan.ListenerScope;
import org.loadfuse.plan.Plan;
import org.loadfuse.process.Threads;
import org.loadfuse.remote.RemoteRecorder;

/**
 * A distributed test, on its controller. JMeter clones the plan for each server, so each element exists once per
 * server; all of them feed one run.
 */
public final class RemoteEngines implements Engines {
    /** A server acts on a stop asynchronously, and must have done so before it starts its threads. */
    private static final int REFUSAL_PAUSE_MS = 700;
    private static final int SECONDS_FOR_TEAR_DOWN_TO_SHOW = 30;
    private static final int SECONDS_FOR_AN_ENGINE_TO_START = 15;
    private static final int ABANDON_AFTER_SECONDS = 20;

    /** Elements that JMeter has prepared for a server, and that the server has yet to start. */
    static final Set<Listener> AWAITED =
            Collections.synchronizedSet(Collections.newSetFromMap(new IdentityHashMap<>()));
    private static RemoteEngines current;

    private final Map<String, RemoteEngine> engines = new LinkedHashMap<>();
    private final Run run = new Run(this);
    private final LogWatch log = new LogWatch(List.of());
    private final Plan plan;
    private final Transactions transactions;
    private final boolean seesWholeTest;
    private final boolean accepted;
    private volatile boolean stopping;
    private boolean anyLost;
    private int secondsAwaiting;

    private RemoteEngines(Listener first) {
        plan = ControllerPlan.load(first);
        transactions = plan.transactions();
        seesWholeTest = plan.hasWholeTestElement();
        plan.findScopes();
        log.listen(true);
        accepted = run.start();
        run.later(1, this::supervise);
    }

    public static void await(Listener element) {
        AWAITED.add(element);
    }

    /** Called for each element of each server, while that server waits to start its threads. */
    public static void start(Listener element, String host) {
        RemoteEngines engines;
        synchronized (RemoteEngines.class) {
            if (current == null || current.run.isOver()) {
                current = new RemoteEngines(element);
            }
            engines = current;
        }
        RemoteEngine engine = engines.join(element, host);
        if (!engines.accepted || engines.stopping) {
            engine.stop(false);
            Threads.sleep(REFUSAL_PAUSE_MS);
        }
    }

    private synchronized RemoteEngine join(Listener element, String host) {
        RemoteEngine engine = engines.computeIfAbsent(host, RemoteEngine::new);
        int place = engine.startedElements++;
        if (place == 0) {
            Threads.daemon("watch " + host, engine::watch);
        }
        RemoteRecorder recorder = null;
        if (place >= plan.elements.size()) {
            run.report("the plan's file does not hold every AutoStop element that is running");
        } else if (accepted) {
            Listener twin = plan.elements.get(place);
            ListenerScope scope = plan.scopeOf(twin);
            if (scope != null && scope.recordingElement == twin) {
                recorder = new RemoteRecorder(run.buffer, scope.number, host, phases(engine), transactions);
                engine.recorders.put(scope.number, recorder);
            }
        }
        element.attach(recorder, () -> leave(engine));
        AWAITED.remove(element);
        return engine;
    }

    /** Tells by a thread group's name whether it is of the main phase, and notices tearDown on the way. */
    private Predicate<String> phases(RemoteEngine engine) {
        Set<String> main = names(Elements::isMain);
        Set<String> outside = names(group -> !Elements.isMain(group));
        Set<String> tearDown = names(PostThreadGroup.class::isInstance);
        outside.removeAll(main);
        return name -> {
            if (outside.contains(name) && tearDown.contains(name)) {
                engine.tearDownSeen = true;
            }
            return !outside.contains(name);
        };
    }

    private Set<String> names(Predicate<AbstractThreadGroup> wanted) {
        return plan.groups.stream().filter(wanted).map(AbstractThreadGroup::getName).collect(Collectors.toSet());
    }

    private void leave(RemoteEngine engine) {
        boolean done;
        synchronized (this) {
            if (++engine.endedElements == engine.startedElements) {
                engine.recorders.values().forEach(RemoteRecorder::flush);
                engine.over = true;
            }
            done = allOver() && !anyLost && AWAITED.isEmpty();
        }
        if (done) {
            run.finish();
        }
    }

    /** JMeter never ends a run in which an engine died or failed to start. */
    private void supervise() {
        boolean hopeless;
        synchronized (this) {
            for (RemoteEngine engine : engines.values()) {
                if (engine.seemsLost()) {
                    engine.over = true;
                    anyLost = true;
                    run.report("the engine " + engine.host + " was lost");
                }
            }
            secondsAwaiting = AWAITED.isEmpty() ? 0 : secondsAwaiting + 1;
            if (allOver() && secondsAwaiting > SECONDS_FOR_AN_ENGINE_TO_START) {
                anyLost = true;
                run.report("an engine never started the test; JMeter's output names it");
            }
            hopeless = anyLost && allOver();
        }
        if (hopeless) {
            AWAITED.clear();
            run.abandon(null);
        } else {
            run.later(1, this::supervise);
        }
    }

    private boolean allOver() {
        return engines.values().stream().allMatch(engine -> engine.over);
    }

    @Override
    public Map<String, Object> describe() {
        Map<String, Object> described = ControllerPlan.describe(plan);
        described.put("source", "remote");
        described.put("sees_whole_test", seesWholeTest);
        described.put("sender_mode", JMeterUtils.getPropDefault("mode", "StrippedBatch"));
        boolean sendsEach = JMeterUtils.getPropDefault("num_sample_threshold", 0) == 1;
        described.put("batch_ms", sendsEach ? 0 : JMeterUtils.getPropDefault("time_threshold", 60_000L));
        return described;
    }

    @Override
    public synchronized Map<String, Object> state() {
        List<Map<String, Object>> states = new ArrayList<>();
        engines.values().forEach(engine -> states.add(Map.of("host", engine.host, "over", engine.over)));
        return Map.of("engines", states);
    }

    @Override
    public synchronized Map<String, Object> finalState() {
        return Map.of("engines", engines.values().stream().map(RemoteEngine::finalState).collect(Collectors.toList()),
                "stopped_from_outside", log.stoppedFromOutside);
    }

    @Override
    public void release() {
        log.listen(false);
    }

    @Override
    public synchronized void stop(int graceSeconds, boolean isHung) {
        stopping = true;
        // From here, only an immediate stop interrupts requests. It would also cut short a running tearDown.
        boolean runsTearDown = plan.testPlan.isTearDownOnShutdown()
                && !names(PostThreadGroup.class::isInstance).isEmpty();
        int patience = graceSeconds + (runsTearDown ? SECONDS_FOR_TEAR_DOWN_TO_SHOW : 0);
        for (RemoteEngine engine : engines.values()) {
            engine.tearDownSeen &= !isHung;
            stopUnlessInTearDown(engine, false);
            run.later(patience, () -> stopUnlessInTearDown(engine, true));
            run.later(patience + ABANDON_AFTER_SECONDS, () -> giveUpOn(engine));
        }
    }

    private static void stopUnlessInTearDown(RemoteEngine engine, boolean now) {
        if (!engine.over && !engine.tearDownSeen) {
            Threads.daemon("stop " + engine.host, () -> engine.stop(now));
        }
    }

    private synchronized void giveUpOn(RemoteEngine engine) {
        if (!engine.over && !engine.tearDownSeen) {
            engine.over = true;
            anyLost = true;
            run.report("the engine " + engine.host + " did not stop");
        }
    }
}
