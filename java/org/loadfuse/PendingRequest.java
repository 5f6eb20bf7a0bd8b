package org.loadfuse;

import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.jmeter.engine.util.CompoundVariable;
import org.apache.jmeter.samplers.Sampler;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jmeter.testelement.property.FunctionProperty;
import org.apache.jmeter.testelement.property.JMeterProperty;
import org.apache.jmeter.threads.JMeterVariables;

/** What the pump can tell of a sampler that another thread is waiting in: whether it counts, and its labels. */
final class PendingRequest {
    private static final String TRANSACTIONS = "loadfuse.transactions";
    private static final String MAY_BE_IGNORED = "loadfuse.may_be_ignored";
    private static final String FLOW_CONTROL_ACTION = "org.apache.jmeter.sampler.TestAction";
    private static final Pattern LOOKUP = Pattern.compile("\\$\\{(?:([^${}(]+)|__P\\([^${}]*\\))}");

    private PendingRequest() {
    }

    /** Notes what only the plan shows. Properties are all that each thread's clone of the sampler inherits. */
    static void prepare(Sampler sampler, List<String> transactions, boolean mayBeIgnored) {
        if (mayBeIgnored || !transactions.isEmpty()) {
            sampler.setRunningVersion(false);
            sampler.setProperty(MAY_BE_IGNORED, mayBeIgnored);
            sampler.setProperty(TRANSACTIONS, String.join("\n", transactions));
            sampler.setRunningVersion(true);
        }
    }

    /** A pause says nothing about response times. Nor does a wait whose results may never reach a listener. */
    static boolean counts(Sampler sampler, Names labelsSeen) {
        return !sampler.getClass().getName().equals(FLOW_CONTROL_ACTION) && !Surroundings.isFork(sampler)
                && (!sampler.getPropertyAsBoolean(MAY_BE_IGNORED) || labelsSeen.knows(label(sampler)));
    }

    static String label(Sampler sampler) {
        return filledIn(written(sampler, TestElement.NAME), sampler.getThreadContext().getVariables());
    }

    static Stream<String> transactions(Sampler sampler) {
        return sampler.getPropertyAsString(TRANSACTIONS).lines()
                .map(name -> filledIn(name, sampler.getThreadContext().getVariables()));
    }

    static String written(TestElement element, String property) {
        JMeterProperty value = element.getProperty(property);
        return value instanceof FunctionProperty ? ((CompoundVariable) value.getObjectValue()).getRawParameters()
                : String.valueOf(value.getStringValue());
    }

    /** Variables and {@code __P} only, since calling any other function can change the test. */
    static String filledIn(String text, JMeterVariables variables) {
        return variables == null || !text.contains("${") ? text
                : LOOKUP.matcher(text).replaceAll(lookup -> Matcher.quoteReplacement(valueOf(lookup, variables)));
    }

    private static String valueOf(MatchResult lookup, JMeterVariables variables) {
        if (lookup.group(1) == null) {
            return new CompoundVariable(lookup.group()).execute();
        }
        Object value = variables.getObject(lookup.group(1));
        // The toString of anything else is the plan's own code.
        return value instanceof String || value instanceof Number ? value.toString() : lookup.group();
    }
}
