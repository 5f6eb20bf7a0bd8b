package org.loadfuse;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import kg.apc.jmeter.reporters.AutoStop;
import org.apache.jmeter.reporters.ResultCollector;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jmeter.testelement.TestPlan;
import org.apache.jmeter.threads.AbstractThreadGroup;
import org.apache.jmeter.threads.PostThreadGroup;
import org.apache.jmeter.threads.SetupThreadGroup;
import org.apache.jmeter.util.JMeterUtils;
import org.apache.jorphan.collections.HashTree;
import org.apache.jorphan.collections.SearchByClass;

/** A plan's thread groups and AutoStop elements, and what each element sees. */
final class Plan {
    final TestPlan testPlan;
    final List<AbstractThreadGroup> groups;
    /** In the order in which JMeter starts them. */
    final List<AutoStop> elements;
    final List<Scope> scopes = new ArrayList<>();

    private final HashTree root;
    private final Map<AutoStop, Scope> scopeOfElement = new IdentityHashMap<>();
    private Scope wholeTest;
    private boolean firstStandsForAll;

    Plan(HashTree tree) {
        testPlan = (TestPlan) tree.getArray()[0];
        root = tree.getTree(testPlan);
        groups = find(tree, AbstractThreadGroup.class);
        elements = find(tree, AutoStop.class);
    }

    static <T> List<T> find(HashTree tree, Class<T> kind) {
        SearchByClass<T> search = new SearchByClass<>(kind);
        tree.traverse(search);
        return new ArrayList<>(search.getSearchResults());
    }

    static boolean isMain(AbstractThreadGroup group) {
        return !(group instanceof SetupThreadGroup || group instanceof PostThreadGroup);
    }

    /** What the evaluator's first message says of the plan. */
    Map<String, Object> describe(UnaryOperator<String> resolve) {
        List<Map<String, Object>> described = elements.stream().filter(element -> scopeOf(element) != null)
                .map(element -> describe(element, scopeOf(element).source, resolve)).collect(Collectors.toList());
        return new HashMap<>(Map.of("elements", described, "result_files", resultFiles(),
                "has_main_group", groups.stream().anyMatch(Plan::isMain)));
    }

    /** Only groups that can stop on errors get the extra listener, which costs time for every sample. */
    List<ErrorStops> watchForErrorStops() {
        List<ErrorStops> watches = groups.stream()
                .filter(group -> isMain(group) && ErrorStops.canOccur(group, root.getTree(group)))
                .map(ErrorStops::new).collect(Collectors.toList());
        watches.forEach(watch -> root.getTree(watch.group).add(watch));
        return watches;
    }

    private List<String> resultFiles() {
        return find(root, ResultCollector.class).stream()
                .map(ResultCollector::getFilename).collect(Collectors.toList());
    }

    boolean hasWholeTestElement() {
        return root.list().stream().anyMatch(child -> child instanceof AutoStop || groups.size() == 1
                && child == groups.get(0) && root.getTree(child).list().stream().anyMatch(AutoStop.class::isInstance));
    }

    /** Figures, and rules from outside the plan, need to see every sample. */
    void addWholeTestElement() {
        root.add(new AutoStop());
    }

    void removeThreadGroups() {
        groups.forEach(root::remove);
    }

    /**
     * Works out {@link #scopes}. Elements that see the whole test share one, so that samples are copied once.
     * Where none does, as on a controller that cannot add one, the first scope has to stand for the whole test.
     */
    void findScopes() {
        firstStandsForAll = !hasWholeTestElement();
        visit(testPlan, root, new Surroundings());
    }

    /** Null for an element that only sits in a fragment, where no sample reaches it. */
    Scope scopeOf(AutoStop element) {
        return scopeOfElement.get(element);
    }

    static Map<String, String> ownJMeterProperties() {
        return JMeterUtils.getJMeterProperties().stringPropertyNames().stream()
                .filter(name -> name.startsWith("loadfuse."))
                .collect(Collectors.toMap(name -> name, JMeterUtils::getProperty));
    }

    static Map<String, Object> describe(TestElement element, int source, UnaryOperator<String> resolve) {
        Map<String, String> properties = new TreeMap<>();
        for (var each = element.propertyIterator(); each.hasNext(); ) {
            var property = each.next();
            if (!property.getName().startsWith("Test")) {
                properties.put(property.getName(), resolve.apply(String.valueOf(property.getStringValue())));
            }
        }
        return Map.of("name", element.getName(), "source", source, "properties", properties);
    }

    private void visit(TestElement node, HashTree children, Surroundings outer) {
        List<Scope> own = new ArrayList<>();
        boolean isGroup = node instanceof AbstractThreadGroup;
        boolean seesAll = node == testPlan || isGroup && groups.size() == 1;
        for (Object child : children.list()) {
            if (child instanceof AutoStop) {
                AutoStop element = (AutoStop) child;
                if (!seesAll || wholeTest == null) {
                    int source = seesAll ? Scope.WHOLE_TEST : scopes.size() + (firstStandsForAll ? 0 : 1);
                    Scope scope = new Scope(source, element, seesAll || isGroup);
                    wholeTest = seesAll ? scope : wholeTest;
                    scopes.add(scope);
                    own.add(scope);
                }
                scopeOfElement.put(element, seesAll ? wholeTest : own.get(own.size() - 1));
            }
        }
        Surroundings inner = outer.enter(node, children, own);
        for (Object child : children.list()) {
            if (node == testPlan ? child instanceof AbstractThreadGroup : child instanceof TestElement) {
                visit((TestElement) child, children.getTree(child), inner);
            }
        }
    }
}
