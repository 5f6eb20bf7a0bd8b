package kg.apc.jmeter.reporters;

import org.apache.jmeter.samplers.Remoteable;
import org.apache.jmeter.testelement.TestStateListener;
import org.loadfuse.capture.Listener;
import org.loadfuse.engine.LocalEngine;
import org.loadfuse.engine.RemoteEngines;
import org.loadfuse.link.Hosting;
import org.loadfuse.link.PythonChild;
import org.loadfuse.plan.ControllerPlan;

/** The listener, under the name that existing plans know. Python reads its properties and judges its samples. */
public class AutoStop extends Listener implements TestStateListener, Remoteable {
    // JMeter loads this class while it reads the plan: after the properties, and before it builds anything.
    static {
        Hosting.onPlanLoading();
        ControllerPlan.askForPromptSamples();
        PythonChild.startEarly();
    }

    /** JMeter turns an element on before it sends the plan to a server, which may then fail to start it. */
    @Override
    public void setRunningVersion(boolean running) {
        if (running && !isRunningVersion() && !isAttached()) {
            RemoteEngines.await(this);
        }
        super.setRunningVersion(running);
    }

    @Override
    public void testStarted() {
        if (!isAttached()) {
            LocalEngine.start(this);
        }
    }

    @Override
    public void testStarted(String host) {
        RemoteEngines.start(this, host);
    }

    @Override
    public void testEnded() {
        detach();
    }

    @Override
    public void testEnded(String host) {
        testEnded();
    }
}
