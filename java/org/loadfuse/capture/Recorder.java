package org.loadfuse.capture;

import java.util.Arrays;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.LongStream;
import org.apache.jmeter.control.TransactionController;
import org.apache.jmeter.engine.util.NoThreadClone;
import org.apache.jmeter.samplers.SampleEvent;
import org.apache.jmeter.samplers.SampleMonitor;
import org.apache.jmeter.samplers.SampleResult;
import org.apache.jmeter.samplers.Sampler;
import org.apache.jmeter.testelement.AbstractTestElement;
import org.apache.jmeter.threads.JMeterContext.TestLogicalAction;
import org.apache.jmeter.threads.JMeterContextService;

/** Copies what one scope of one engine sees into the buffer. Runs on sampler threads. */
public final class Recorder {
    private static final String NO_SAMPLES = "Number of samples in transaction : 0,";

    private final ThreadLocal<Lane> lanes;
    private final BooleanSupplier coversCurrentSampler;
    /** Null on a local engine, where a thread knows its group and a tap sees nested requests on time. */
    private final Predicate<String> isRemoteGroupOutsideMain;

    public Recorder(SampleBuffer buffer, int scope, BooleanSupplier coversCurrentSampler, String engine,
            Predicate<String> isRemoteGroupOutsideMain) {
        this.coversCurrentSampler = coversCurrentSampler;
        this.isRemoteGroupOutsideMain = isRemoteGroupOutsideMain;
        Map<String, Object> origin = Map.of("element", scope, "engine", engine);
        lanes = ThreadLocal.withInitial(() -> {
            boolean main = Elements.isMain(JMeterContextService.getContext().getThreadGroup());
            return buffer.open(origin, main ? 0 : Contexts.OUTSIDE_MAIN);
        });
    }

    void requestStarted(Sampler sampler) {
        if (coversCurrentSampler.getAsBoolean()) {
            lanes.get().requestStarted(sampler);
        }
    }

    void requestEnded() {
        lanes.get().requestEnded();
    }

    void record(SampleEvent event) {
        boolean outsideMain = isRemoteGroupOutsideMain != null
                && isRemoteGroupOutsideMain.test(event.getThreadGroup());
        SampleResult result = event.getResult();
        int flags = outsideMain ? Contexts.OUTSIDE_MAIN : 0;
        if (!isTransaction(result)) {
            lanes.get().append(result, result.getTime(), flags);
        } else if (!goesOn(result)) {
            recordTransaction(result, flags);
        }
    }

    private void recordTransaction(SampleResult transaction, int flags) {
        long elapsedMs = transaction.getTime();
        // A transaction without a parent sample takes its thread's name from the first result that it hears of.
        boolean measured = !transaction.getResponseMessage().startsWith(NO_SAMPLES)
                && !transaction.getThreadName().isEmpty();
        if (transaction.getResponseMessage().isEmpty()) {
            // JMeter leaves the pauses in one that was cut short, and makes one with no request end in 1970.
            LongSummaryStatistics requests = requestTimes(transaction).summaryStatistics();
            elapsedMs = requests.getSum();
            measured = requests.getCount() > 0;
        }
        int own = Contexts.TRANSACTION | (measured ? 0 : Contexts.UNMEASURED);
        lanes.get().append(transaction, elapsedMs, flags | own);
        for (SampleResult child : transaction.getSubResults()) {
            if (isTransaction(child)) {
                recordTransaction(child, flags | Contexts.NESTED);
            } else if (isRemoteGroupOutsideMain != null) {
                lanes.get().append(child, child.getTime(), flags | Contexts.NESTED);
            }
        }
    }

    /** JMeter also hands over an unfinished parent sample whenever a loop inside it is broken or continued. */
    private static boolean goesOn(SampleResult transaction) {
        return transaction.getResponseMessage().isEmpty()
                && JMeterContextService.getContext().getTestLogicalAction() != TestLogicalAction.CONTINUE;
    }

    private static LongStream requestTimes(SampleResult transaction) {
        return Arrays.stream(transaction.getSubResults())
                .flatMapToLong(child -> isTransaction(child) ? requestTimes(child) : LongStream.of(child.getTime()));
    }

    private static boolean isTransaction(SampleResult result) {
        return "".equals(result.getResponseMessage()) ? isCutShort(result)
                : TransactionController.isFromTransactionController(result);
    }

    /** A parent sample that the end of the test cut short lacks a transaction's message. */
    private static boolean isCutShort(SampleResult result) {
        if (result.getClass() != SampleResult.class || !"".equals(result.getDataType())) {
            return false;
        }
        SampleResult[] children = result.getSubResults();
        return children.length == 0 ? result.getEndTime() == 0 && result.isSuccessful()
                : !(result.getSampleLabel() + "-0").equals(children[0].getSampleLabel());
    }

    /**
     * Sits under the samplers of a transaction that generates a parent sample. JMeter shows their results to the
     * plan's listeners only as the transaction ends, which may be minutes too late for a stop rule.
     */
    public final class TransactionTap extends AbstractTestElement implements Observer {
        @Override
        public void sampleOccurred(SampleEvent event) {
            if (!event.isTransactionSampleEvent()) {
                lanes.get().append(event.getResult(), event.getResult().getTime(), Contexts.NESTED);
            }
        }
    }

    /** Sits under the samplers of a fork, whose threads tell only their own branch's monitors of a request. */
    public final class ForkMonitor extends AbstractTestElement implements SampleMonitor, NoThreadClone {
        @Override
        public void sampleStarting(Sampler sampler) {
            requestStarted(sampler);
        }

        @Override
        public void sampleEnded(Sampler sampler) {
            requestEnded();
        }
    }
}
