package org.loadfuse.plan;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.apache.jmeter.control.ReplaceableController;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jmeter.testelement.property.CollectionProperty;
import org.apache.jmeter.testelement.property.JMeterProperty;
import org.apache.jmeter.testelement.property.MultiProperty;
import org.apache.jmeter.threads.AbstractThreadGroup;
import org.apache.jmeter.threads.JMeterContextService;
import org.apache.jmeter.util.JMeterUtils;
import org.apache.jorphan.collections.HashTree;
import org.loadfuse.capture.Elements;

/** A plan as plain data, from which Python works out the load that it means. The fields are those of `Outline`. */
final class Outline {
    private static final int DEEPEST_EXPRESSION = 10;
    /** Plugins take these JMeter properties in place of their tables. */
    private static final Map<String, String> REPLACED_TABLES =
            Map.of("ultimatethreadgroupdata", "threads_schedule", "load_profile", "load_profile");

    private Outline() {
    }

    /** Only a thread group's own expressions are run, through {@code resolve}. Elsewhere that could change the test. */
    static Map<String, Object> of(TestElement element, HashTree children, UnaryOperator<String> resolve) {
        Map<String, String> properties = new HashMap<>();
        if (element instanceof AbstractThreadGroup) {
            for (TestElement part : List.of(((AbstractThreadGroup) element).getSamplerController(), element)) {
                addTo(properties, part, value -> resolve.apply(String.valueOf(value.getStringValue())));
            }
        } else {
            addTo(properties, element, value -> filledIn(Elements.written(value)));
        }
        List<Map<String, Object>> inside = children.list().stream().filter(TestElement.class::isInstance)
                .map(child -> of((TestElement) child, children.getTree(child), resolve)).collect(Collectors.toList());
        boolean isMissing = element instanceof ReplaceableController && inside.isEmpty()
                && ((ReplaceableController) element).getReplacementSubTree() == null;
        String name = Elements.written(element, TestElement.NAME);
        return Map.of("kind", element.getClass().getSimpleName(), "name", filledIn(name), "properties", properties,
                "children", inside, "is_missing", isMissing, "has_fixed_name", !name.contains("${"));
    }

    private static void addTo(Map<String, String> properties, TestElement element,
            Function<JMeterProperty, String> read) {
        for (var each = element.propertyIterator(); each.hasNext(); ) {
            JMeterProperty property = each.next();
            String name = property.getName();
            if (name.startsWith("TestElement.") || isOfHttp(name)) {
                continue;
            }
            if (!(property instanceof MultiProperty)) {
                properties.put(name, read.apply(property));
            } else if (property instanceof CollectionProperty
                    && items(property).allMatch(CollectionProperty.class::isInstance)) {
                String table = items(property).map(row -> items(row).map(read).collect(Collectors.joining("\t")))
                        .collect(Collectors.joining("\n"));
                String replacing = REPLACED_TABLES.get(name);
                properties.put(name, replacing == null ? table : JMeterUtils.getPropDefault(replacing, table));
            }
        }
    }

    private static Stream<JMeterProperty> items(JMeterProperty collection) {
        return StreamSupport.stream(((CollectionProperty) collection).spliterator(), false);
    }

    /** These are most of a large plan. */
    private static boolean isOfHttp(String property) {
        return property.startsWith("HTTP") && !property.endsWith("timeout");
    }

    private static String filledIn(String text) {
        return repeatedly(text, each -> Elements.filledIn(each, JMeterContextService.getContext().getVariables()));
    }

    /** On a controller, even the values of variables are still expressions. */
    static String repeatedly(String text, UnaryOperator<String> resolve) {
        String resolved = text;
        for (int depth = 0; depth < DEEPEST_EXPRESSION && resolved.contains("${"); depth++) {
            resolved = resolve.apply(resolved);
        }
        return resolved;
    }
}
