package org.loadfuse.capture;

import java.util.regex.Pattern;
import org.apache.jmeter.samplers.SampleResult;
import org.apache.jmeter.samplers.Sampler;
import org.apache.jmeter.threads.AbstractThreadGroup;

/** What a thread did last, which tells why it ended. Only that thread writes it. */
public final class LastSteps {
    private static final Pattern HELPER = Pattern.compile("JSR223|BeanShell|Debug");
    private static final int STOP = 0;
    private static final int STOP_NOW = 2;
    private static final int TEST = 2;

    Sampler sampler;
    private SampleResult result;
    private SampleResult transaction;
    private boolean failedBefore;

    /** An Open Model Thread Group uses a thread again. */
    public void reset() {
        result = null;
        failedBefore = false;
    }

    void note(SampleResult latest) {
        failedBefore = failed() && HELPER.matcher(String.valueOf(sampler == null ? null : sampler.getClass())).find();
        result = latest;
    }

    /** JMeter hands a parent sample over twice where an error starts the next loop just as the thread ends. */
    boolean isNew(SampleResult latest) {
        boolean isNew = transaction != latest;
        transaction = latest;
        return isNew;
    }

    /** The last request failed, or a script that came straight after such a one was the last. */
    public boolean endedOnError() {
        return failed() || failedBefore;
    }

    public boolean stoppedTheTest(AbstractThreadGroup group) {
        if (sampler != null && Elements.isFlowControl(sampler)) {
            int action = sampler.getPropertyAsInt("ActionProcessor.action");
            return (action == STOP || action == STOP_NOW) && sampler.getPropertyAsInt("ActionProcessor.target") == TEST;
        }
        return result != null && (result.isStopTest() || result.isStopTestNow())
                || failed() && (group.getOnErrorStopTest() || group.getOnErrorStopTestNow());
    }

    private boolean failed() {
        return result != null && !result.isSuccessful();
    }
}
