package org.loadfuse;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.Collection;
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

/** What the pump can tell of a sampler that another thread is waiting in: whether it counts, and its labels. */
final class PendingRequest {
    private static final String TRANSACTIONS = "loadfuse.transactions";
    private static final String IGNORED = "loadfuse.ignored";
    private static final String FLOW_CONTROL_ACTION = "org.apache.jmeter.sampler.TestAction";
    private static final List<String> SCRIPTS = List.of("script", "BeanShellSampler.query");
    private static final List<String> SCRIPT_FILES = List.of("filename", "BeanShellSampler.filename");
    private static final Pattern LOOKUP = Pattern.compile("\\$\\{(?:([^${}(]+)|__P\\([^${}]*\\))}");

    private PendingRequest() {
    }

    /** Notes what only the plan shows. Properties are all that each thread's clone of the sampler inherits. */
    static void prepare(Sampler sampler, Collection<Object> children, List<String> transactions) {
        boolean ignored = Stream.concat(Stream.of(sampler), children.stream())
                .anyMatch(element -> ignoresResults((TestElement) element));
        if (ignored || !transactions.isEmpty()) {
            sampler.setRunningVersion(false);
            sampler.setProperty(IGNORED, ignored);
            sampler.setProperty(TRANSACTIONS, String.join("\n", transactions));
            sampler.setRunningVersion(true);
        }
    }

    /** A pause, or a wait whose result no listener will get, says nothing about response times. */
    static boolean counts(Sampler sampler) {
        return !sampler.getClass().getName().equals(FLOW_CONTROL_ACTION) && !sampler.getPropertyAsBoolean(IGNORED);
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

    private static boolean ignoresResults(TestElement element) {
        Stream<String> inFiles = SCRIPT_FILES.stream().filter(name -> isScript(element))
                .map(name -> filledIn(written(element, name), JMeterContextService.getContext().getVariables()))
                .map(PendingRequest::contentOf);
        return Stream.concat(SCRIPTS.stream().map(name -> written(element, name)), inFiles)
                .anyMatch(script -> script.contains("setIgnore"));
    }

    private static boolean isScript(TestElement element) {
        return element.getClass().getSimpleName().matches("(JSR223|BeanShell).*");
    }

    /** JMeter itself reports a script that it cannot read. */
    private static String contentOf(String file) {
        try {
            return Files.readString(Path.of(file), StandardCharsets.ISO_8859_1);
        } catch (IOException | InvalidPathException cause) {
            return "";
        }
    }

    /** Variables and {@code __P} only, since calling any other function can change the test. */
    private static String filledIn(String text, JMeterVariables variables) {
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
