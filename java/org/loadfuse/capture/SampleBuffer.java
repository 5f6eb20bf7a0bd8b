package org.loadfuse.capture;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;

/** Any thread may append, through its own lane. Only the pump drains. Appending needs no answer from Python. */
public final class SampleBuffer {
    public final Contexts contexts = new Contexts();

    private final Budget budget = new Budget();
    private final Queue<Lane> lanes = new ConcurrentLinkedQueue<>();
    /** One instance of each, as contexts compare them by identity. */
    private final Map<Map<String, Object>, Map<String, Object>> origins = new ConcurrentHashMap<>();
    private ByteBuffer bytes = allocate(1 << 16);
    private LongBuffer words = bytes.asLongBuffer();

    /** Opens a lane for the calling thread. */
    public Lane open(int scope, String engine, String group, boolean isMain) {
        Map<String, Object> origin = Map.of("element", scope, "engine", engine, "group", group);
        origin = origins.computeIfAbsent(origin, same -> same);
        Lane lane = new Lane(budget, contexts, origin, isMain ? 0 : Contexts.OUTSIDE_MAIN);
        lanes.add(lane);
        budget.laneCount.incrementAndGet();
        return lane;
    }

    /** Every record since the last call, and one for each request in flight. Valid until the next call. */
    public ByteBuffer drain(long sinceLastMs) {
        words.clear();
        lanes.removeIf(lane -> {
            boolean alive = lane.drain(this::room, sinceLastMs);
            // A starved pump can take seconds to get round, which must not use up the time meant for Python.
            budget.notePumpMoved();
            return !alive;
        });
        budget.laneCount.set(lanes.size());
        return bytes.duplicate().limit(words.position() * Long.BYTES).slice();
    }

    public long lost() {
        return budget.lost.sum();
    }

    public void interruptRequests() {
        lanes.forEach(Lane::interruptRequest);
    }

    private LongBuffer room(int moreWords) {
        if (words.remaining() < moreWords) {
            bytes = allocate((words.position() + moreWords) / 2 * 3 * Long.BYTES);
            words = bytes.asLongBuffer().put(words.flip());
        }
        return words;
    }

    private static ByteBuffer allocate(int capacity) {
        return ByteBuffer.allocateDirect(capacity).order(ByteOrder.LITTLE_ENDIAN);
    }
}
