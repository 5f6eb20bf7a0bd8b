package org.loadfuse.capture;

import java.util.concurrent.atomic.AtomicInteger;
import org.apache.jmeter.control.TransactionController;
import org.apache.jmeter.samplers.SampleEvent;
import org.apache.jmeter.samplers.SampleResult;
import org.apache.jmeter.testelement.AbstractTestElement;
import org.apache.jmeter.testelement.ThreadListener;
import org.apache.jmeter.threads.AbstractThreadGroup;
import org.apache.jmeter.threads.JMeterContextService;

/** Sits in a thread group that stops on errors, and sees whether that is how it ended. */
public final class ErrorStops extends AbstractTestElement implements Observer, ThreadListener {
    public final transient AbstractThreadGroup group;

    private final AtomicInteger threadsStarted = new AtomicInteger();
    private final AtomicInteger threadsStopped = new AtomicInteger();
    private volatile boolean testStopped;

    public ErrorStops(AbstractThreadGroup group) {
        this.group = group;
    }

    public boolean endedTheGroup() {
        return testStopped || threadsStopped.get() >= Math.max(1, threadsStarted.get());
    }

    @Override
    public void sampleOccurred(SampleEvent event) {
        SampleResult result = event.getResult();
        // Neither a finished transaction nor a request on a fork's thread triggers the group's action.
        if (result.isSuccessful() || TransactionController.isFromTransactionController(result)
                || JMeterContextService.getContext().getThreadGroup() != group) {
            return;
        }
        if (group.getOnErrorStopTest() || group.getOnErrorStopTestNow() || result.isStopTest()
                || result.isStopTestNow()) {
            testStopped = true;
        } else if (group.getOnErrorStopThread() || result.isStopThread()) {
            threadsStopped.incrementAndGet();
        }
    }

    @Override
    public void threadStarted() {
        threadsStarted.incrementAndGet();
    }

    @Override
    public void threadFinished() {
    }
}
