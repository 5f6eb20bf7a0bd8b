package org.loadfuse.capture;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;

/** The memory that all lanes share for records that wait for Python. */
final class Budget {
    /** Four million records, or a quarter of a small heap. */
    private static final long BUDGET_BYTES = Math.min(256L << 20, Runtime.getRuntime().maxMemory() / 4);
    private static final int LARGEST_RING = 1 << 16;
    private static final long LONGEST_GIVING_WAY_NANOS = TimeUnit.SECONDS.toNanos(3);
    private static final long NOT_GIVING_WAY = Long.MIN_VALUE;

    final LongAdder lost = new LongAdder();
    final AtomicInteger laneCount = new AtomicInteger();

    private final AtomicLong reservedBytes = new AtomicLong();
    private final AtomicLong givingWaySince = new AtomicLong(NOT_GIVING_WAY);

    /** The most records for one ring, a power of two. Lanes keep their last ring, and must not hoard the budget. */
    int fairCapacity(int recordBytes) {
        long records = BUDGET_BYTES / 8 / recordBytes / Math.max(1, laneCount.get());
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

    void notePumpMoved() {
        givingWaySince.set(NOT_GIVING_WAY);
    }

    boolean reserve(long moreBytes) {
        return reservedBytes.getAndUpdate(used -> used + moreBytes > BUDGET_BYTES ? used : used + moreBytes)
                + moreBytes <= BUDGET_BYTES;
    }

    void release(long freedBytes) {
        reservedBytes.addAndGet(-freedBytes);
    }
}
