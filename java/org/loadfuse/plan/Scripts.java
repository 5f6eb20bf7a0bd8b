package org.loadfuse.plan;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jmeter.threads.JMeterContextService;
import org.loadfuse.capture.Elements;

/** Looks into a plan's scripts without running them. */
final class Scripts {
    private static final Pattern SCRIPTED = Pattern.compile("JSR223|BeanShell");
    private static final Pattern IGNORING = Pattern.compile("setIgnore|\\.ignore\\s*=");

    private Scripts() {
    }

    /** Whether the element has a script that can keep a result from every listener. */
    static boolean ignoreResults(TestElement element) {
        if (!SCRIPTED.matcher(element.getClass().getName()).find()) {
            return false;
        }
        Stream<String> inline = Stream.of("script", "BeanShellSampler.query")
                .map(name -> Elements.written(element, name));
        Stream<String> inFiles = Stream.of("filename", "BeanShellSampler.filename")
                .map(name -> contentOf(Elements.written(element, name)));
        return Stream.concat(inline, inFiles).anyMatch(IGNORING.asPredicate());
    }

    /** JMeter itself reports a script that it cannot read. */
    private static String contentOf(String file) {
        try {
            Path path = Path.of(Elements.filledIn(file, JMeterContextService.getContext().getVariables()));
            return Files.readString(path, StandardCharsets.ISO_8859_1);
        } catch (IOException | InvalidPathException cause) {
            return "";
        }
    }
}
