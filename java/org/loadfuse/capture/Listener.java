package org.loadfuse.capture;

import java.util.function.Consumer;
import org.apache.jmeter.reporters.AbstractListenerElement;
import org.apache.jmeter.samplers.SampleEvent;
import org.apache.jmeter.samplers.SampleMonitor;
import org.apache.jmeter.samplers.Sampler;

/** An AutoStop element as the engines know it: it hands what it sees to the recorder that they attach. */
public class Listener extends AbstractListenerElement implements Observer, SampleMonitor {
    /** Null for an element whose samples another element records. Set before any sampler thread starts. */
    private transient volatile Consumer<SampleEvent> recorder;
    private transient volatile Runnable onTestEnd;

    public void attach(Consumer<SampleEvent> ownRecorder, Runnable whenTestEnds) {
        recorder = ownRecorder;
        onTestEnd = whenTestEnds;
    }

    protected boolean isAttached() {
        return onTestEnd != null;
    }

    protected void detach() {
        Runnable action = onTestEnd;
        onTestEnd = null;
        if (action != null) {
            action.run();
        }
    }

    /** JMeter calls this after every sample, and the properties never change. */
    @Override
    public void recoverRunningVersion() {
    }

    @Override
    public void sampleStarting(Sampler sampler) {
        Object current = recorder;
        if (current instanceof Recorder) {
            ((Recorder) current).requestStarted(sampler);
        }
    }

    @Override
    public void sampleEnded(Sampler sampler) {
        Object current = recorder;
        if (current instanceof Recorder) {
            ((Recorder) current).requestEnded();
        }
    }

    @Override
    public void sampleOccurred(SampleEvent event) {
        Consumer<SampleEvent> current = recorder;
        if (current != null) {
            current.accept(event);
        }
    }
}
