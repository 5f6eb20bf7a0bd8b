package org.loadfuse;

import org.apache.jmeter.samplers.AbstractSampler;
import org.apache.jmeter.samplers.Entry;
import org.apache.jmeter.samplers.SampleResult;

/** Does nothing, so that JMeter and its listeners are all there is to measure. */
public class NullSampler extends AbstractSampler {
    @Override
    public SampleResult sample(Entry entry) {
        SampleResult result = new SampleResult();
        result.setSampleLabel(getName());
        result.sampleStart();
        result.sampleEnd();
        result.setResponseOK();
        return result;
    }
}
