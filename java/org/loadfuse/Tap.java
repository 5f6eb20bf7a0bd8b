package org.loadfuse;

import org.apache.jmeter.engine.util.NoThreadClone;
import org.apache.jmeter.samplers.SampleEvent;
import org.apache.jmeter.samplers.SampleListener;
import org.apache.jmeter.testelement.AbstractTestElement;

/**
 * Sits under the samplers of a transaction that generates a parent sample. JMeter shows their results to the
 * plan's listeners only as the transaction ends, which may be minutes too late for a stop rule.
 */
final class Tap extends AbstractTestElement implements SampleListener, NoThreadClone {
    private static final long serialVersionUID = 1L;

    private final transient Recorder recorder;

    Tap(Recorder recorder) {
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
