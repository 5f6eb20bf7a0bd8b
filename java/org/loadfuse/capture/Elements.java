package org.loadfuse.capture;

import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.jmeter.control.Controller;
import org.apache.jmeter.engine.util.CompoundVariable;
import org.apache.jmeter.samplers.Sampler;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jmeter.testelement.property.FunctionProperty;
import org.apache.jmeter.testelement.property.JMeterProperty;
import org.apache.jmeter.threads.AbstractThreadGroup;
import org.apache.jmeter.threads.JMeterVariables;
import org.apache.jmeter.threads.PostThreadGroup;
import org.apache.jmeter.threads.SetupThreadGroup;

/** What can be told of a plan's elements without running any of the plan's code. */
public final class Elements {
    private static final Pattern LOOKUP = Pattern.compile("\\$\\{(?:([^${}(]+)|__P\\([^${}]*\\))}");

    private Elements() {
    }

    public static boolean isMain(AbstractThreadGroup group) {
        return !(group instanceof SetupThreadGroup || group instanceof PostThreadGroup);
    }

    public static boolean isOpenModel(AbstractThreadGroup group) {
        return group.getClass().getSimpleName().equals("OpenModelThreadGroup");
    }

    /** A sampler that runs others on threads of its own, as the Parallel Controller plugin does. */
    public static boolean isFork(Object element) {
        return element instanceof Sampler && element instanceof Controller;
    }

    static boolean isFlowControl(Sampler sampler) {
        return sampler.getClass().getName().equals("org.apache.jmeter.sampler.TestAction");
    }

    public static String written(TestElement element, String property) {
        return written(element.getProperty(property));
    }

    public static String written(JMeterProperty value) {
        return value instanceof FunctionProperty ? ((CompoundVariable) value.getObjectValue()).getRawParameters()
                : String.valueOf(value.getStringValue());
    }

    /** Variables and {@code __P} only, since calling any other function can change the test. */
    public static String filledIn(String text, JMeterVariables variables) {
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
