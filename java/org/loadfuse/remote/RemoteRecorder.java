package org.loadfuse.remote;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.apache.jmeter.samplers.SampleEvent;
import org.apache.jmeter.samplers.SampleResult;
import org.loadfuse.capture.Contexts;
import org.loadfuse.capture.Lane;
import org.loadfuse.capture.SampleBuffer;
import org.loadfuse.capture.Transactions;

/**
 * Copies what one scope of a remote engine sends into the buffer. A parent sample is sent again after each Break or
 * Continue inside it, as it is when its batch leaves, so only what is new in it counts.
 */
public final class RemoteRecorder implements Consumer<SampleEvent> {
    private static final int MOST_REMEMBERED = 50_000;
    /** In place of a finished result's identity. */
    private static final int TOOK_TIME = -1;

    public final ThreadTrails trails = new ThreadTrails();

    private final ThreadLocal<Map<String, Lane>> lanes = ThreadLocal.withInitial(HashMap::new);
    private final SampleBuffer buffer;
    private final int scope;
    private final String engine;
    private final Predicate<String> isMainGroup;
    private final Transactions transactions;
    /** This and the next by thread, label and start. */
    private final Map<List<Object>, SampleEvent> unfinished = new HashMap<>();
    private final Map<List<Object>, Integer> finished = new LinkedHashMap<>() {
        @Override
        protected boolean removeEldestEntry(Map.Entry<List<Object>, Integer> eldest) {
            return size() > MOST_REMEMBERED;
        }
    };

    public RemoteRecorder(SampleBuffer buffer, int scope, String engine, Predicate<String> isMainGroup,
            Transactions transactions) {
        this.buffer = buffer;
        this.scope = scope;
        this.engine = engine;
        this.isMainGroup = isMainGroup;
        this.transactions = transactions;
    }

    @Override
    public synchronized void accept(SampleEvent event) {
        SampleResult result = event.getResult();
        if (!transactions.is(result) || result.getSubResults().length == 0) {
            record(laneOf(event), result, 0, 0);
            return;
        }
        List<Object> key = List.of(result.getThreadName(), result.getSampleLabel(), result.getStartTime());
        Integer twin = finished.get(key);
        // Only a transaction that took no time can share its start with the next.
        if (twin != null && (twin == TOOK_TIME || twin == System.identityHashCode(result))) {
            return;
        }
        SampleEvent earlier = unfinished.get(key);
        int known = earlier == null ? 0 : earlier.getResult().getSubResults().length;
        if (!Transactions.isUnfinished(result)) {
            unfinished.remove(key);
            boolean tookTime = result.getEndTime() > result.getStartTime();
            finished.put(key, tookTime ? TOOK_TIME : System.identityHashCode(result));
            record(laneOf(event), result, 0, known);
        } else if (result.getSubResults().length > known) {
            unfinished.put(key, event);
            recordChildren(laneOf(event), result, known);
        }
    }

    /** The engine has ended, so those that are still unfinished were cut short. */
    public synchronized void flush() {
        unfinished.values().forEach(event -> transactions.append(laneOf(event), event.getResult(), 0));
        unfinished.clear();
    }

    private void record(Lane lane, SampleResult result, int flags, int knownChildren) {
        if (transactions.is(result)) {
            transactions.append(lane, result, flags);
            recordChildren(lane, result, knownChildren);
            if (Transactions.failedAlone(result)) {
                trails.add(result, 0);
            }
        } else {
            lane.append(result, result.getTime(), flags);
            trails.add(result, result.getSampleCount());
        }
    }

    private void recordChildren(Lane lane, SampleResult transaction, int known) {
        SampleResult[] children = transaction.getSubResults();
        for (int place = known; place < children.length; place++) {
            record(lane, children[place], Contexts.NESTED, 0);
        }
    }

    private Lane laneOf(SampleEvent event) {
        return lanes.get().computeIfAbsent(event.getThreadGroup(),
                group -> buffer.open(scope, engine, group, isMainGroup.test(group)));
    }
}
