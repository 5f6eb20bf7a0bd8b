package org.loadfuse;

import java.util.ArrayList;
import java.util.List;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jmeter.threads.JMeterContextService;
import org.apache.jmeter.threads.JMeterThread;
import org.apache.jmeter.threads.SamplePackage;
import org.apache.jorphan.collections.HashTree;

/** The part of a plan that one element records. */
final class Scope {
    static final int WHOLE_TEST = 0;

    final int source;
    final TestElement recordingElement;
    /** The subtrees of the samplers whose results a transaction keeps from the element until it ends. */
    final List<HashTree> hiddenSamplers = new ArrayList<>();
    /** Those of the samplers that run on the threads of a fork. */
    final List<HashTree> forkedSamplers = new ArrayList<>();

    private final boolean spansThreadGroup;

    Scope(int source, TestElement recordingElement, boolean spansThreadGroup) {
        this.source = source;
        this.recordingElement = recordingElement;
        this.spansThreadGroup = spansThreadGroup;
    }

    /** JMeter tells a monitor of every sampler in its thread group, wherever the monitor sits. */
    boolean coversCurrentSampler() {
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
