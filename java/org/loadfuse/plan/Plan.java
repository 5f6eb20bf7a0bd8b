package org.loadfuse.plan;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.apache.jmeter.control.TransactionController;
import org.apache.jmeter.reporters.ResultCollector;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jmeter.testelement.TestPlan;
import org.apache.jmeter.threads.AbstractThreadGroup;
import org.apache.jmeter.util.JMeterUtils;
import org.apache.jorphan.collections.HashTree;
import org.apache.jorphan.collections.SearchByClass;
import org.loadfuse.capture.Elements;
import org.loadfuse.capture.Listener;
import org.loadfuse.capture.Transactions;

/** A plan's thread groups and AutoStop elements, and what each element sees. */
public final class Plan {
    public final TestPlan testPlan;
    public final List<AbstractThreadGroup> groups;
    /** In the order in which JMeter starts them. */
    public final List<Listener> elements;
    public final List<ListenerScope> scopes = new ArrayList<>();

    private final HashTree root;
    private final Map<Listener, ListenerScope> scopeOfElement = new IdentityHashMap<>();
    private ListenerScope wholeTest;
    private boolean firstStandsForAll;

    public Plan(HashTree tree) {
        testPlan = (TestPlan) tree.getArray()[0];
        root = tree.getTree(testPlan);
        groups = find(tree, AbstractThreadGroup.class);
        elements = find(tree, Listener.class);
    }

    static <T> List<T> find(HashTree tree, Class<T> kind) {
        SearchByClass<T> search = new SearchByClass<>(kind);
        tree.traverse(search);
        return new ArrayList<>(search.getSearchResults());
    }

    /** What the evaluator's first message says of the plan. */
    public Map<String, Object> describe(UnaryOperator<String> resolve) {
        List<Map<String, Object>> described = elements.stream().filter(element -> scopeOf(element) != null)
                .map(element -> describe(element, scopeOf(element).number, resolve)).collect(Collectors.toList());
        return new HashMap<>(Map.of("elements", described, "result_files", resultFiles(),
                "outline", Outline.of(testPlan, root, resolve)));
    }

    public void addTo(AbstractThreadGroup group, TestElement element) {
        root.getTree(group).add(element);
    }

    /** Knows the names of the plan's parent samples, in which an expression may stand for anything. */
    public Transactions transactions() {
        List<String> names = find(root, TransactionController.class).stream()
                .filter(TransactionController::isGenerateParentSample)
                .map(controller -> Elements.written(controller, TestElement.NAME)).collect(Collectors.toList());
        Set<String> whole = Set.copyOf(names);
        List<String> beginnings = names.stream().filter(name -> name.contains("${"))
                .map(name -> name.substring(0, name.indexOf("${"))).collect(Collectors.toList());
        return new Transactions(label -> groups.isEmpty() || whole.contains(label)
                || beginnings.stream().anyMatch(label::startsWith));
    }

    private List<String> resultFiles() {
        return find(root, ResultCollector.class).stream()
                .map(ResultCollector::getFilename).collect(Collectors.toList());
    }

    public boolean hasWholeTestElement() {
        return root.list().stream().anyMatch(child -> child instanceof Listener || groups.size() == 1
                && child == groups.get(0) && root.getTree(child).list().stream().anyMatch(Listener.class::isInstance));
    }

    /** Figures, and rules from outside the plan, need to see every sample. */
    public void addWholeTestElement() {
        root.add(new Listener());
    }

    public void removeThreadGroups() {
        groups.forEach(root::remove);
    }

    /**
     * Works out {@link #scopes}. Elements that see the whole test share one, so that samples are copied once.
     * Where none does, as on a controller that cannot add one, the first scope has to stand for the whole test.
     */
    public void findScopes() {
        firstStandsForAll = !hasWholeTestElement();
        visit(testPlan, root, new Ancestry());
    }

    /** Null for an element that only sits in a fragment, where no sample reaches it. */
    public ListenerScope scopeOf(Listener element) {
        return scopeOfElement.get(element);
    }

    public static Map<String, String> ownJMeterProperties() {
        return JMeterUtils.getJMeterProperties().stringPropertyNames().stream()
                .filter(name -> name.startsWith("loadfuse."))
                .collect(Collectors.toMap(name -> name, JMeterUtils::getProperty));
    }

    public static Map<String, Object> describe(TestElement element, int number, UnaryOperator<String> resolve) {
        Map<String, String> properties = new TreeMap<>();
        for (var each = element.propertyIterator(); each.hasNext(); ) {
            var property = each.next();
            if (!property.getName().startsWith("Test")) {
                properties.put(property.getName(), resolve.apply(String.valueOf(property.getStringValue())));
            }
        }
        return new HashMap<>(Map.of("name", element.getName(), "number", number, "properties", properties));
    }

    private void visit(TestElement node, HashTree children, Ancestry outer) {
        List<ListenerScope> own = new ArrayList<>();
        boolean isGroup = node instanceof AbstractThreadGroup;
        boolean seesAll = node == testPlan || isGroup && groups.size() == 1;
        for (Object child : children.list()) {
            if (child instanceof Listener) {
                Listener element = (Listener) child;
                if (!seesAll || wholeTest == null) {
                    int number = seesAll ? ListenerScope.WHOLE_TEST : scopes.size() + (firstStandsForAll ? 0 : 1);
                    ListenerScope scope = new ListenerScope(number, element, seesAll || isGroup);
                    wholeTest = seesAll ? scope : wholeTest;
                    scopes.add(scope);
                    own.add(scope);
                }
                scopeOfElement.put(element, seesAll ? wholeTest : own.get(own.size() - 1));
            }
        }
        Ancestry inner = outer.enter(node, children, own);
        for (Object child : children.list()) {
            if (node == testPlan ? child instanceof AbstractThreadGroup : child instanceof TestElement) {
                visit((TestElement) child, children.getTree(child), inner);
            }
        }
    }
}
