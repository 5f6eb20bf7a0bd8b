package org.loadfuse.capture;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.LongBuffer;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntFunction;
import org.apache.jmeter.samplers.Interruptible;
import org.apache.jmeter.samplers.SampleResult;
import org.apache.jmeter.samplers.Sampler;

/**
 * One thread's records, and its request in flight. Only the owning thread appends and only the pump drains, so
 * neither takes a lock. A full ring is followed by another until the budget is spent;
 * after that, samples are counted as lost.
 *
 * <p>The record layout is mirrored in {@code loadfuse/live/records.py}.
 */
public final class Lane {
    static final int WORDS = 8;

    private static final int RECORD_BYTES = WORDS * Long.BYTES;
    private static final int FIRST_CAPACITY = 16;
    private static final long GIVING_WAY_NANOS = 50_000_000;
    private static final VarHandle APPENDED = handle(Ring.class, "appended");
    private static final VarHandle REQUEST = handle(Lane.class, "request");

    final LastSteps lastSteps = new LastSteps();

    private final Thread owner = Thread.currentThread();
    private final Budget budget;
    private final Contexts contexts;
    private final Map<String, Object> origin;
    private final int threadFlags;

    // Written by the owner
    private Ring appendingTo = new Ring(FIRST_CAPACITY);
    /** Odd while a request is in flight. Counting spares the owner a look at the clock. */
    private long request;

    // Written by the pump
    private Ring drainingFrom = appendingTo;
    private long lastSeenRequest;
    private long ageMs;

    /** {@code origin} and {@code threadFlags} are part of the context of every record. */
    Lane(Budget budget, Contexts contexts, Map<String, Object> origin, int threadFlags) {
        this.budget = budget;
        this.contexts = contexts;
        this.origin = origin;
        this.threadFlags = threadFlags;
    }

    void requestStarted(Sampler started) {
        if (lastSteps.sampler != started) {
            lastSteps.sampler = started;
        }
        REQUEST.setRelease(this, request + 1 | 1);
    }

    void requestEnded() {
        REQUEST.setRelease(this, request + 1 & ~1L);
    }

    public void append(SampleResult result, long elapsedMs, int flags) {
        Ring ring = appendingTo;
        if (ring.appended == ring.fullAt && (ring = withRoom(ring)) == null) {
            return;
        }
        long[] words = ring.words;
        int at = (int) ring.appended * WORDS & words.length - 1;
        words[at] = result.getStartTime();
        words[at + 1] = result.getEndTime();
        words[at + 2] = result.getBytesAsLong();
        words[at + 3] = pair(elapsedMs, result.getLatency());
        words[at + 4] = pair(result.getConnectTime(), result.getAllThreads());
        words[at + 5] = pair(result.getSampleCount(), result.getErrorCount());
        words[at + 6] = contexts.idOf(result.getSampleLabel(), result.getResponseCode(), threadFlags | flags, origin);
        APPENDED.setRelease(ring, ring.appended + 1);
    }

    /** Moves out what was appended. Returns false once the lane is empty for good. */
    boolean drain(IntFunction<LongBuffer> room, long sinceLastMs) {
        boolean alive = owner.isAlive();
        for (Ring ring = drainingFrom; ring != null; ) {
            // Read first: a ring that has a successor gets no more records.
            Ring next = ring.next;
            ring.drain(room);
            drainingFrom = ring;
            if (next != null || !alive) {
                budget.release(ring.budgetedBytes());
            }
            ring = next;
        }
        reportInFlight(room, sinceLastMs);
        return alive;
    }

    void interruptRequest() {
        Sampler waiting = ((long) REQUEST.getAcquire(this) & 1) == 1 ? lastSteps.sampler : null;
        if (waiting instanceof Interruptible && (threadFlags & Contexts.OUTSIDE_MAIN) == 0) {
            ((Interruptible) waiting).interrupt();
        }
    }

    private void reportInFlight(IntFunction<LongBuffer> room, long sinceLastMs) {
        long current = (long) REQUEST.getAcquire(this);
        ageMs = current == lastSeenRequest ? ageMs + sinceLastMs : 0;
        lastSeenRequest = current;
        Sampler waiting = lastSteps.sampler;
        if ((current & 1) == 1 && ageMs > 0 && PendingRequest.counts(waiting, contexts)) {
            putInFlight(room, PendingRequest.label(waiting), 0);
            // A transaction is at least as old as its request.
            PendingRequest.transactions(waiting)
                    .forEach(name -> putInFlight(room, name, Contexts.TRANSACTION | Contexts.NESTED));
        }
    }

    private void putInFlight(IntFunction<LongBuffer> room, String label, int flags) {
        room.apply(WORDS).put(0).put(0).put(0).put(pair(ageMs, 0)).put(0).put(pair(1, 0))
                .put(pair(contexts.idOf(label, "", threadFlags | flags, origin), 1)).put(0);
    }

    private Ring withRoom(Ring full) {
        while (full.appended == full.drained + full.capacity() && budget.needsTheProcessor()) {
            LockSupport.parkNanos(GIVING_WAY_NANOS);
        }
        full.fullAt = full.drained + full.capacity();
        if (full.appended < full.fullAt) {
            return full;
        }
        int capacity = Math.max(2 * FIRST_CAPACITY, Math.min(2 * full.capacity(), budget.fairCapacity(RECORD_BYTES)));
        if (!budget.reserve((long) capacity * RECORD_BYTES)) {
            budget.lost.increment();
            return null;
        }
        appendingTo = new Ring(capacity);
        full.next = appendingTo;
        return appendingTo;
    }

    private static long pair(long low, long high) {
        return low & 0xFFFF_FFFFL | high << 32;
    }

    private static VarHandle handle(Class<?> owner, String field) {
        try {
            return MethodHandles.lookup().findVarHandle(owner, field, long.class);
        } catch (ReflectiveOperationException cause) {
            throw new IllegalStateException(cause);
        }
    }

    private static final class Ring {
        private final long[] words;
        private long appended;
        private long fullAt;
        private volatile long drained;
        private volatile Ring next;

        Ring(int capacity) {
            words = new long[capacity * WORDS];
            fullAt = capacity;
        }

        int capacity() {
            return words.length / WORDS;
        }

        long budgetedBytes() {
            return capacity() == FIRST_CAPACITY ? 0 : (long) words.length * Long.BYTES;
        }

        void drain(IntFunction<LongBuffer> room) {
            long until = (long) APPENDED.getAcquire(this);
            int count = (int) (until - drained) * WORDS;
            if (count > 0) {
                int from = (int) drained * WORDS & words.length - 1;
                int beforeWrap = Math.min(count, words.length - from);
                room.apply(count).put(words, from, beforeWrap).put(words, 0, count - beforeWrap);
                drained = until;
            }
        }
    }
}
