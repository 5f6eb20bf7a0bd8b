package org.loadfuse.capture;

import org.apache.jmeter.engine.util.NoThreadClone;
import org.apache.jmeter.samplers.SampleEvent;
import org.apache.jmeter.samplers.SampleListener;
import org.apache.jmeter.testelement.AbstractTestElement;

/**
 * Sits under the samplers of a transaction that generates a parent sample. JMeter shows their results to the
 * plan's listeners only as the transaction ends, which may be minutes too late for a stop rule.
 */
public final class TransactionTap extends AbstractTestElement implements SampleListener, NoThreadClone {
    private final transient Recorder recorder;

    public TransactionTap(Recorder recorder) {
        this.recorder = recorder;
    }

    @Override
    public void sampleOccurred(SampleEvent event) {
        if (!event.isTransactionSampleEvent()) {
            recorder.recordNested(event.getResult());
        }
    }

    @Override
    public void sampleStarted(SampleEvent event) {
    }

    @Override
    public void sampleStopped(SampleEvent event) {
    }
}
