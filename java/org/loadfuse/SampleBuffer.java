package org.loadfuse;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;

/** Any thread may append, through its own lane. Only the pump drains. Appending needs no answer from Python. */
final class SampleBuffer {
    /** Four million records, or a quarter of a small heap. */
    private static final long BUDGET_BYTES = Math.min(256L << 20, Runtime.getRuntime().maxMemory() / 4);
    private static final int LARGEST_RING = 1 << 16;
    private static final long LONGEST_GIVING_WAY_NANOS = TimeUnit.SECONDS.toNanos(3);
    private static final long NOT_GIVING_WAY = Long.MIN_VALUE;

    final Names labels = new Names();
    final Names codes = new Names();
    final LongAdder lost = new LongAdder();

    private final Queue<Lane> lanes = new ConcurrentLinkedQueue<>();
    private final AtomicInteger laneCount = new AtomicInteger();
    private final AtomicLong reservedBytes = new AtomicLong();
    private final AtomicLong givingWaySince = new AtomicLong(NOT_GIVING_WAY);
    private ByteBuffer bytes = allocate(1 << 16);
    private LongBuffer words = bytes.asLongBuffer();

    /** Opens a lane for the calling thread. */
    Lane open(int source, int engine, int flags) {
        Lane lane = new Lane(this, source, engine, flags);
        lanes.add(lane);
        laneCount.incrementAndGet();
        return lane;
    }

    /** Every record since the last call, and one for each request in flight. Valid until the next call. */
    ByteBuffer drain(long sinceLastMs) {
        words.clear();
        lanes.removeIf(lane -> {
            boolean alive = lane.drain(sinceLastMs);
            // A starved pump can take seconds to get round, which must not use up the time meant for Python.
            givingWaySince.set(NOT_GIVING_WAY);
            return !alive;
        });
        laneCount.set(lanes.size());
        return bytes.duplicate().limit(words.position() * Long.BYTES).slice();
    }

    void interruptRequests() {
        lanes.forEach(Lane::interruptRequest);
    }

    LongBuffer room(int moreWords) {
        if (words.remaining() < moreWords) {
            bytes = allocate((words.position() + moreWords) / 2 * 3 * Long.BYTES);
            words = bytes.asLongBuffer().put(words.flip());
        }
        return words;
    }

    /** The most records for one ring, a power of two. Lanes keep their last ring, and must not hoard the budget. */
    int fairCapacity() {
        long records = BUDGET_BYTES / 8 / (Lane.WORDS * Long.BYTES) / Math.max(1, laneCount.get());
        return Integer.highestOneBit((int) Math.min(records, LARGEST_RING));
    }

    /**
     * Hundreds of threads that never rest leave the pump and Python no processor time, and a healthy run would be
     * lost. So once a quarter of the budget is in use, threads with a full lane give way. They stop doing so
     * when the pump has not moved for a while, since Python may be frozen.
     */
    boolean needsTheProcessor() {
        if (reservedBytes.get() < BUDGET_BYTES / 4) {
            return false;
        }
        long now = System.nanoTime();
        return now - givingWaySince.updateAndGet(since -> since == NOT_GIVING_WAY ? now : since)
                < LONGEST_GIVING_WAY_NANOS;
    }

    boolean reserve(long moreBytes) {
        return reservedBytes.getAndUpdate(used -> used + moreBytes > BUDGET_BYTES ? used : used + moreBytes)
                + moreBytes <= BUDGET_BYTES;
    }

    void release(long freedBytes) {
        reservedBytes.addAndGet(-freedBytes);
    }

    private static ByteBuffer allocate(int capacity) {
        return ByteBuffer.allocateDirect(capacity).order(ByteOrder.LITTLE_ENDIAN);
    }
}
