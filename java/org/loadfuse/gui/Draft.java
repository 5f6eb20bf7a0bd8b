package org.loadfuse.gui;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.commons.lang3.StringUtils;
import org.apache.jmeter.services.FileServer;
import org.apache.jmeter.testelement.TestElement;
import org.loadfuse.capture.Listener;
import org.loadfuse.plan.Plan;

/** What can be checked of an element that is being edited. No expression is evaluated: any may have side effects. */
final class Draft {
    static final String RULES = "loadfuse.rules";
    static final String CONFIG = "loadfuse.config";

    private static final String EXPRESSION = "${";

    /** What was left out because it holds an expression. */
    final List<String> deferred = new ArrayList<>();
    /** The plain fields of criteria that were left out. Their errors count, but the rules they make are not real. */
    final Map<String, Object> fragmentsMessage;
    final Map<String, Object> message;
    final boolean readsConfig;
    final boolean skipsConfig;

    /** What Python is to call each property, and under "" the element. */
    private final Map<String, String> fieldTitles;

    /** Takes the element apart, so it must be a copy. A config can name Python functions, which reading it imports. */
    Draft(TestElement copy, Map<String, String> fieldTitles, boolean mayReadConfig) {
        this.fieldTitles = fieldTitles;
        Map<String, String> jmeterProperties = new HashMap<>(Plan.ownJMeterProperties());
        boolean namesConfig = namesConfig(copy, jmeterProperties);
        fragmentsMessage = checkMessage(takeDeferredCriteria(copy), Map.of());
        for (var each = copy.propertyIterator(); each.hasNext(); ) {
            var property = each.next();
            if (property.getName().startsWith("loadfuse.")) {
                withoutExpressions(String.valueOf(property.getStringValue()), deferred);
            }
        }
        if (!mayReadConfig) {
            jmeterProperties.remove(CONFIG);
        }
        if (!mayReadConfig || hasExpression(copy, CONFIG)) {
            copy.removeProperty(CONFIG);
        }
        readsConfig = namesConfig(copy, jmeterProperties);
        skipsConfig = namesConfig && !readsConfig;
        message = checkMessage(copy, jmeterProperties);
    }

    private TestElement takeDeferredCriteria(TestElement element) {
        TestElement taken = new Listener();
        for (Criterion criterion : Criterion.ALL) {
            if (criterion.properties.stream().anyMatch(name -> hasExpression(element, name))) {
                deferred.add(criterion.filledIn(element::getPropertyAsString));
                for (String name : criterion.properties) {
                    taken.setProperty(name, element.getPropertyAsString(name));
                    element.removeProperty(name);
                }
            }
        }
        return taken;
    }

    private static boolean namesConfig(TestElement element, Map<String, String> jmeterProperties) {
        return !StringUtils.isAllBlank(element.getPropertyAsString(CONFIG), jmeterProperties.get(CONFIG));
    }

    private static boolean hasExpression(TestElement element, String property) {
        return element.getPropertyAsString(property).contains(EXPRESSION);
    }

    private Map<String, Object> checkMessage(TestElement element, Map<String, String> jmeterProperties) {
        Map<String, Object> described = Plan.describe(element, 0, text -> withoutExpressions(text, new ArrayList<>()));
        described.put("field_titles", fieldTitles);
        return Map.of("kind", "check", "elements", List.of(described),
                "properties", jmeterProperties, "plan_folder", FileServer.getFileServer().getBaseDir());
    }

    /** Empties each line that an expression touches, so that the others keep their numbers. */
    private static String withoutExpressions(String text, List<String> removed) {
        String[] lines = text.split("\n", -1);
        int openBraces = 0;
        for (int place = 0; place < lines.length; place++) {
            String line = lines[place];
            if (openBraces > 0 || line.contains(EXPRESSION)) {
                openBraces += StringUtils.countMatches(line, '{') - StringUtils.countMatches(line, '}');
                openBraces = Math.max(0, openBraces);
                removed.add(line);
                lines[place] = "";
            }
        }
        return String.join("\n", lines);
    }
}
