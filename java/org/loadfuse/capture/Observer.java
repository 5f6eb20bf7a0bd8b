package org.loadfuse.capture;

import org.apache.jmeter.engine.util.NoThreadClone;
import org.apache.jmeter.samplers.SampleEvent;
import org.apache.jmeter.samplers.SampleListener;

/** A listener that all threads share, without the two methods that JMeter never calls. */
interface Observer extends SampleListener, NoThreadClone {
    @Override
    default void sampleStarted(SampleEvent event) {
    }

    @Override
    default void sampleStopped(SampleEvent event) {
    }
}
