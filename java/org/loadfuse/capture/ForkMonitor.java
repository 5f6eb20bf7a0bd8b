package org.loadfuse.capture;

import org.apache.jmeter.engine.util.NoThreadClone;
import org.apache.jmeter.samplers.SampleMonitor;
import org.apache.jmeter.samplers.Sampler;
import org.apache.jmeter.testelement.AbstractTestElement;

/** Sits under the samplers of a fork. Its threads tell only the monitors in their own branch of a request's start. */
public final class ForkMonitor extends AbstractTestElement implements SampleMonitor, NoThreadClone {
    private final transient Recorder recorder;

    public ForkMonitor(Recorder recorder) {
        this.recorder = recorder;
    }

    @Override
    public void sampleStarting(Sampler sampler) {
        recorder.requestStarted(sampler);
    }

    @Override
    public void sampleEnded(Sampler sampler) {
        recorder.requestEnded();
    }
}
