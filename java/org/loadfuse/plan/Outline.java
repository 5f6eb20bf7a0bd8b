package org.loadfuse.plan;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.apache.jmeter.control.ReplaceableController;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jmeter.testelement.property.JMeterProperty;
import org.apache.jmeter.testelement.property.MultiProperty;
import org.apache.jmeter.threads.AbstractThreadGroup;
import org.apache.jmeter.threads.JMeterContextService;
import org.apache.jorphan.collections.HashTree;
import org.loadfuse.capture.Elements;

/** A plan as plain data, from which Python works out the load that it means. The fields are those of `Outline`. */
final class Outline {
    private static final int DEEPEST_VARIABLE = 10;

    private Outline() {
    }

    /** Only a thread group's own expressions are run, through {@code resolve}. Elsewhere that could change the test. */
    static Map<String, Object> of(TestElement element, HashTree children, UnaryOperator<String> resolve) {
        Map<String, String> properties = new HashMap<>();
        if (element instanceof AbstractThreadGroup) {
            for (TestElement part : List.of(((AbstractThreadGroup) element).getSamplerController(), element)) {
                scalars(part).forEach(name -> properties.put(name, resolve.apply(part.getPropertyAsString(name))));
            }
        } else {
            scalars(element).forEach(name -> properties.put(name, filledIn(element, name)));
        }
        List<Map<String, Object>> inside = children.list().stream().filter(TestElement.class::isInstance)
                .map(child -> of((TestElement) child, children.getTree(child), resolve)).collect(Collectors.toList());
        boolean isMissing = element instanceof ReplaceableController && inside.isEmpty()
                && ((ReplaceableController) element).getReplacementSubTree() == null;
        return Map.of("kind", element.getClass().getSimpleName(), "name", filledIn(element, TestElement.NAME),
                "properties", properties, "children", inside, "is_missing", isMissing);
    }

    private static List<String> scalars(TestElement element) {
        List<String> names = new ArrayList<>();
        for (var each = element.propertyIterator(); each.hasNext(); ) {
            JMeterProperty property = each.next();
            String name = property.getName();
            if (!(property instanceof MultiProperty || name.startsWith("TestElement.") || isOfHttp(name))) {
                names.add(name);
            }
        }
        return names;
    }

    /** These are most of a large plan. */
    private static boolean isOfHttp(String property) {
        return property.startsWith("HTTP") && !property.endsWith("timeout");
    }

    /** On a controller, even the values of variables are still expressions. */
    private static String filledIn(TestElement element, String property) {
        String text = Elements.written(element, property);
        String before = null;
        for (int depth = 0; depth < DEEPEST_VARIABLE && !text.equals(before); depth++) {
            before = text;
            text = Elements.filledIn(text, JMeterContextService.getContext().getVariables());
        }
        return text;
    }
}
