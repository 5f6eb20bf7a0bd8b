package kg.apc.jmeter.reporters;

import org.apache.jmeter.engine.util.NoThreadClone;
import org.apache.jmeter.reporters.AbstractListenerElement;
import org.apache.jmeter.samplers.Remoteable;
import org.apache.jmeter.samplers.SampleEvent;
import org.apache.jmeter.samplers.SampleListener;
import org.apache.jmeter.samplers.SampleMonitor;
import org.apache.jmeter.samplers.Sampler;
import org.apache.jmeter.testelement.TestStateListener;
import org.loadfuse.ControllerPlan;
import org.loadfuse.Hosting;
import org.loadfuse.LocalEngine;
import org.loadfuse.PythonChild;
import org.loadfuse.Recorder;
import org.loadfuse.RemoteEngines;

/** The listener, under the name that existing plans know. Python reads its properties and judges its samples. */
public class AutoStop extends AbstractListenerElement
        implements SampleListener, SampleMonitor, TestStateListener, Remoteable, NoThreadClone {
    private static final long serialVersionUID = 1L;

    /** Null for an element whose samples another element records. Set before any sampler thread starts. */
    private transient volatile Recorder recorder;
    private transient volatile Runnable onTestEnd;

    // JMeter loads this class while it reads the plan: after the properties, and before it builds anything.
    static {
        Hosting.onPlanLoading();
        ControllerPlan.askForPromptSamples();
        PythonChild.startEarly();
    }

    public void attach(Recorder ownRecorder, Runnable whenTestEnds) {
        recorder = ownRecorder;
        onTestEnd = whenTestEnds;
        RemoteEngines.stopAwaiting(this);
    }

    /** JMeter turns an element on before it sends the plan to a server, which may then fail to start it. */
    @Override
    public void setRunningVersion(boolean running) {
        if (running && !isRunningVersion() && onTestEnd == null) {
            RemoteEngines.await(this);
        }
        super.setRunningVersion(running);
    }

    /** JMeter calls this after every sample, and the properties never change. */
    @Override
    public void recoverRunningVersion() {
    }

    @Override
    public void testStarted() {
        if (onTestEnd == null) {
            LocalEngine.start(this);
        }
    }

    @Override
    public void testStarted(String host) {
        RemoteEngines.start(this, host);
    }

    @Override
    public void testEnded() {
        Runnable action = onTestEnd;
        onTestEnd = null;
        if (action != null) {
            action.run();
        }
    }

    @Override
    public void testEnded(String host) {
        testEnded();
    }

    @Override
    public void sampleStarting(Sampler sampler) {
        Recorder current = recorder;
        if (current != null) {
            current.requestStarted(sampler);
        }
    }

    @Override
    public void sampleEnded(Sampler sampler) {
        Recorder current = recorder;
        if (current != null) {
            current.requestEnded();
        }
    }

    @Override
    public void sampleOccurred(SampleEvent event) {
        Recorder current = recorder;
        if (current != null) {
            current.record(event);
        }
    }

    @Override
    public void sampleStarted(SampleEvent event) {
    }

    @Override
    public void sampleStopped(SampleEvent event) {
    }
}
