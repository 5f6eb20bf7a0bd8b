package org.loadfuse.capture;

import java.util.List;
import java.util.stream.Stream;
import org.apache.jmeter.samplers.Sampler;
import org.apache.jmeter.testelement.TestElement;

/** What the pump can tell of a sampler that another thread is waiting in: whether it counts, and its labels. */
public final class PendingRequest {
    private static final String TRANSACTIONS = "loadfuse.transactions";
    private static final String MAY_BE_IGNORED = "loadfuse.may_be_ignored";

    private PendingRequest() {
    }

    /** Notes what only the plan shows. Properties are all that each thread's clone of the sampler inherits. */
    public static void prepare(Sampler sampler, List<String> transactions, boolean mayBeIgnored) {
        if (mayBeIgnored || !transactions.isEmpty()) {
            sampler.setRunningVersion(false);
            sampler.setProperty(MAY_BE_IGNORED, mayBeIgnored);
            sampler.setProperty(TRANSACTIONS, String.join("\n", transactions));
            sampler.setRunningVersion(true);
        }
    }

    /** A pause says nothing about response times. Nor does a wait whose results may never reach a listener. */
    static boolean counts(Sampler sampler, Contexts seen) {
        return !Elements.isFlowControl(sampler) && !Elements.isFork(sampler)
                && (!sampler.getPropertyAsBoolean(MAY_BE_IGNORED) || seen.knowsLabel(label(sampler)));
    }

    static String label(Sampler sampler) {
        String written = Elements.written(sampler, TestElement.NAME);
        return Elements.filledIn(written, sampler.getThreadContext().getVariables());
    }

    static Stream<String> transactions(Sampler sampler) {
        return sampler.getPropertyAsString(TRANSACTIONS).lines()
                .map(name -> Elements.filledIn(name, sampler.getThreadContext().getVariables()));
    }
}
