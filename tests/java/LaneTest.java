package org.loadfuse.capture;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.apache.jmeter.sampler.DebugSampler;
import org.apache.jmeter.samplers.Interruptible;
import org.apache.jmeter.samplers.SampleResult;
import org.junit.jupiter.api.Test;

/** Samples are told apart by their elapsed time, which is also where a request in flight has its age. */
class LaneTest {
    private static final SampleResult RESULT = new SampleResult();
    private static final int ELAPSED_WORD = 3;

    private final SampleBuffer buffer = new SampleBuffer();

    @Test
    void recordsComeOutOnceAndInOrderAsTheRingWrapsAndGrows() {
        Lane lane = open(0);
        long next = 0;
        for (int count : new int[] {0, 5, 16, 13, 17, 1000, 3, 70_000, 1}) {
            append(lane, next, next + count);
            assertEquals(range(next, next + count), drain(0));
            next += count;
        }
    }

    @Test
    void nothingIsLostOrRepeatedWhileThePumpDrains() {
        Thread owner = new Thread(() -> append(open(0), 0, 100_000));
        owner.start();
        List<Long> drained = new ArrayList<>();
        while (owner.isAlive()) {
            drained.addAll(drain(0));
        }
        drained.addAll(drain(0));
        assertEquals(range(0, 100_000), drained);
    }

    @Test
    void pastTheBudgetSamplesAreCountedAsLostUntilThePumpMakesRoom() {
        Lane lane = open(0);
        append(lane, 0, 600_000);
        long lost = buffer.lost();
        assertTrue(lost > 0);
        assertEquals(range(0, 600_000 - lost), drain(0));
        append(lane, 0, 100_000);
        assertEquals(lost, buffer.lost());
    }

    @Test
    void threadsThatHaveEndedGiveTheirMemoryBack() throws InterruptedException {
        for (int thread = 0; thread < 200; thread++) {
            Thread owner = new Thread(() -> append(open(0), 0, 5000));
            owner.start();
            owner.join();
            assertEquals(5000, drain(0).size());
        }
        assertEquals(0, buffer.lost());
    }

    @Test
    void aRequestAgesFromTheDrainThatFirstSeesItUntilItEnds() {
        Lane lane = open(0);
        lane.requestStarted(new Waiting());
        assertEquals(List.of(), drain(100));
        assertEquals(List.of(100L), drain(100));
        assertEquals(List.of(170L), drain(70));
        lane.requestEnded();
        assertEquals(List.of(), drain(100));
    }

    @Test
    void theNextRequestOfTheSameSamplerStartsYoung() {
        Lane lane = open(0);
        Waiting sampler = new Waiting();
        for (int request = 0; request < 3; request++) {
            lane.requestStarted(sampler);
            assertEquals(List.of(), drain(100));
            lane.requestEnded();
        }
    }

    @Test
    void onlyAnUnansweredRequestOfAMainGroupIsInterrupted() {
        Waiting hung = new Waiting();
        Waiting answered = new Waiting();
        Waiting tearDown = new Waiting();
        open(0).requestStarted(hung);
        open(Contexts.OUTSIDE_MAIN).requestStarted(tearDown);
        Lane idle = open(0);
        idle.requestStarted(answered);
        idle.requestEnded();
        buffer.interruptRequests();
        assertTrue(hung.interrupted);
        assertFalse(answered.interrupted || tearDown.interrupted);
    }

    private Lane open(int flags) {
        return buffer.open(0, "", "", flags == 0);
    }

    private static void append(Lane lane, long from, long until) {
        for (long elapsedMs = from; elapsedMs < until; elapsedMs++) {
            lane.append(RESULT, elapsedMs, 0);
        }
    }

    private List<Long> drain(long sinceLastMs) {
        LongBuffer words = buffer.drain(sinceLastMs).order(ByteOrder.LITTLE_ENDIAN).asLongBuffer();
        List<Long> elapsed = new ArrayList<>();
        for (int at = ELAPSED_WORD; at < words.limit(); at += Lane.WORDS) {
            elapsed.add(words.get(at) & 0xFFFF_FFFFL);
        }
        return elapsed;
    }

    private static List<Long> range(long from, long until) {
        return LongStream.range(from, until).boxed().collect(Collectors.toList());
    }

    private static final class Waiting extends DebugSampler implements Interruptible {
        private boolean interrupted;

        @Override
        public boolean interrupt() {
            interrupted = true;
            return true;
        }
    }
}
