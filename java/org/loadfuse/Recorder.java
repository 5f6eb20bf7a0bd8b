package org.loadfuse;

import java.util.function.Predicate;
import org.apache.jmeter.control.TransactionController;
import org.apache.jmeter.samplers.SampleEvent;
import org.apache.jmeter.samplers.SampleResult;
import org.apache.jmeter.samplers.Sampler;
import org.apache.jmeter.threads.JMeterContextService;

/** Copies what one scope of one engine sees into the buffer. Runs on sampler threads. */
public final class Recorder {
    private final ThreadLocal<Lane> lanes;
    private final Scope scope;
    /** Null on a local engine, where a thread knows its group and a {@link Tap} sees nested requests on time. */
    private final Predicate<String> isRemoteGroupOutsideMain;

    Recorder(SampleBuffer buffer, Scope scope, int engine, Predicate<String> isRemoteGroupOutsideMain) {
        this.scope = scope;
        this.isRemoteGroupOutsideMain = isRemoteGroupOutsideMain;
        lanes = ThreadLocal.withInitial(() -> {
            boolean main = Plan.isMain(JMeterContextService.getContext().getThreadGroup());
            return buffer.open(scope.source, engine, main ? 0 : Lane.OUTSIDE_MAIN);
        });
    }

    public void requestStarted(Sampler sampler) {
        if (scope.coversCurrentSampler()) {
            lanes.get().requestStarted(sampler);
        }
    }

    public void requestEnded() {
        lanes.get().requestEnded();
    }

    public void record(SampleEvent event) {
        boolean outsideMain = isRemoteGroupOutsideMain != null
                && isRemoteGroupOutsideMain.test(event.getThreadGroup());
        SampleResult result = event.getResult();
        int flags = outsideMain ? Lane.OUTSIDE_MAIN : 0;
        if (isTransaction(result)) {
            recordTransaction(result, flags);
        } else {
            lanes.get().append(result, flags);
        }
    }

    void recordNested(SampleResult request) {
        lanes.get().append(request, Lane.NESTED);
    }

    private void recordTransaction(SampleResult transaction, int flags) {
        lanes.get().append(transaction, flags | Lane.TRANSACTION);
        for (SampleResult child : transaction.getSubResults()) {
            if (isTransaction(child)) {
                recordTransaction(child, flags | Lane.NESTED);
            } else if (isRemoteGroupOutsideMain != null) {
                lanes.get().append(child, flags | Lane.NESTED);
            }
        }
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
}
