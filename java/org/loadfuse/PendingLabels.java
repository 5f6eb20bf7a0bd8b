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
import org.apache.jmeter.threads.JMeterContextService;
import org.apache.jmeter.threads.JMeterVariables;

/**
 * The labels that one thread's unanswered request and its transactions will get, as far as the pump can tell. It
 * fills in variables and {@code __P}. Other functions stay as written, since calling them can change the test.
 */
final class PendingLabels {
    private static final String TRANSACTIONS = "loadfuse.transactions";
    private static final Pattern LOOKUP = Pattern.compile("\\$\\{(?:([^${}(]+)|__P\\([^${}]*\\))}");

    /** Those of the thread that made this object. It leaves them alone while it waits for an answer. */
    private final JMeterVariables variables = JMeterContextService.getContext().getVariables();

    /** As a property, since that is all that each thread's clone of the sampler inherits. */
    static void noteTransactions(Sampler sampler, List<String> names) {
        if (!names.isEmpty()) {
            sampler.setRunningVersion(false);
            sampler.setProperty(TRANSACTIONS, String.join("\n", names));
            sampler.setRunningVersion(true);
        }
    }

    static String writtenName(TestElement element) {
        JMeterProperty name = element.getProperty(TestElement.NAME);
        return name instanceof FunctionProperty ? ((CompoundVariable) name.getObjectValue()).getRawParameters()
                : name.getStringValue();
    }

    String ofRequest(Sampler sampler) {
        return filledIn(writtenName(sampler));
    }

    Stream<String> ofTransactions(Sampler sampler) {
        return sampler.getPropertyAsString(TRANSACTIONS).lines().map(this::filledIn);
    }

    private String filledIn(String name) {
        return name.contains("${") ? LOOKUP.matcher(name).replaceAll(found -> Matcher.quoteReplacement(valueOf(found)))
                : name;
    }

    private String valueOf(MatchResult lookup) {
        if (lookup.group(1) == null) {
            return new CompoundVariable(lookup.group()).execute();
        }
        Object value = variables.getObject(lookup.group(1));
        // The toString of anything else is the plan's own code.
        return value instanceof String || value instanceof Number ? value.toString() : lookup.group();
    }
}
