package org.loadfuse.plan;

import java.util.ArrayList;
import java.util.List;
import org.apache.jmeter.threads.JMeterContextService;
import org.apache.jmeter.threads.JMeterThread;
import org.apache.jmeter.threads.SamplePackage;
import org.apache.jorphan.collections.HashTree;
import org.loadfuse.capture.Listener;

/** The part of a plan that one element records. */
public final class ListenerScope {
    public static final int WHOLE_TEST = 0;

    public final int number;
    public final Listener recordingElement;
    /** The subtrees of the samplers whose results a transaction keeps from the element until it ends. */
    public final List<HashTree> hiddenSamplers = new ArrayList<>();
    /** Those of the samplers that run on the threads of a fork. */
    public final List<HashTree> forkedSamplers = new ArrayList<>();

    private final boolean spansThreadGroup;

    ListenerScope(int number, Listener recordingElement, boolean spansThreadGroup) {
        this.number = number;
        this.recordingElement = recordingElement;
        this.spansThreadGroup = spansThreadGroup;
    }

    /** JMeter tells a monitor of every sampler in its thread group, wherever the monitor sits. */
    public boolean coversCurrentSampler() {
        if (spansThreadGroup) {
            return true;
        }
        Object current = JMeterContextService.getContext().getVariables().getObject(JMeterThread.PACKAGE_OBJECT);
        for (Object listener : ((SamplePackage) current).getSampleListeners()) {
            if (listener == recordingElement) {
                return true;
            }
        }
        return false;
    }
}
