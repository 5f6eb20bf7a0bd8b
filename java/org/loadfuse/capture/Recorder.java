package org.loadfuse.capture;

import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.apache.jmeter.engine.util.NoThreadClone;
import org.apache.jmeter.samplers.SampleEvent;
import org.apache.jmeter.samplers.SampleMonitor;
import org.apache.jmeter.samplers.SampleResult;
import org.apache.jmeter.samplers.Sampler;
import org.apache.jmeter.testelement.AbstractTestElement;
import org.apache.jmeter.threads.AbstractThreadGroup;
import org.apache.jmeter.threads.JMeterContext.TestLogicalAction;
import org.apache.jmeter.threads.JMeterContextService;

/** Copies what one scope of the local engine sees into the buffer. Runs on sampler threads. */
public final class Recorder implements Consumer<SampleEvent> {
    private final ThreadLocal<Lane> lanes;
    private final BooleanSupplier coversCurrentSampler;
    private final Transactions transactions;

    public Recorder(SampleBuffer buffer, int scope, BooleanSupplier coversCurrentSampler, Transactions transactions) {
        this.coversCurrentSampler = coversCurrentSampler;
        this.transactions = transactions;
        lanes = ThreadLocal.withInitial(() -> {
            AbstractThreadGroup group = JMeterContextService.getContext().getThreadGroup();
            return buffer.open(scope, "", group == null ? "" : group.getName(), Elements.isMain(group));
        });
    }

    /** Of the calling thread. */
    public LastSteps lastSteps() {
        return lanes.get().lastSteps;
    }

    void requestStarted(Sampler sampler) {
        if (coversCurrentSampler.getAsBoolean()) {
            lanes.get().requestStarted(sampler);
        }
    }

    void requestEnded() {
        lanes.get().requestEnded();
    }

    @Override
    public void accept(SampleEvent event) {
        SampleResult result = event.getResult();
        Lane lane = lanes.get();
        if (!transactions.is(result)) {
            recordRequest(lane, result, 0);
        } else if (!goesOn(result) && lane.lastSteps.isNew(result)) {
            recordTransaction(lane, result, 0);
        }
    }

    private static void recordRequest(Lane lane, SampleResult request, int flags) {
        lane.append(request, request.getTime(), flags);
        lane.lastSteps.note(request);
    }

    /** Its requests have been seen by the tap. */
    private void recordTransaction(Lane lane, SampleResult transaction, int flags) {
        transactions.append(lane, transaction, flags);
        if (Transactions.failedAlone(transaction)) {
            lane.lastSteps.note(transaction);
        }
        for (SampleResult child : transaction.getSubResults()) {
            if (transactions.is(child)) {
                recordTransaction(lane, child, Contexts.NESTED);
            }
        }
    }

    /** JMeter also hands over an unfinished parent sample whenever a loop inside it is broken or continued. */
    private static boolean goesOn(SampleResult transaction) {
        return Transactions.isUnfinished(transaction)
                && JMeterContextService.getContext().getTestLogicalAction() != TestLogicalAction.CONTINUE;
    }

    /**
     * Sits under the samplers of a transaction that generates a parent sample. JMeter shows their results to the
     * plan's listeners only as the transaction ends, which may be minutes too late for a stop rule.
     */
    public final class TransactionTap extends AbstractTestElement implements Observer {
        @Override
        public void sampleOccurred(SampleEvent event) {
            if (!event.isTransactionSampleEvent()) {
                recordRequest(lanes.get(), event.getResult(), Contexts.NESTED);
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
