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
import org.apache.jmeter.control.LoopController;
import org.apache.jmeter.control.TransactionController;
import org.apache.jmeter.reporters.ResultCollector;
import org.apache.jmeter.samplers.Sampler;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jmeter.testelement.TestPlan;
import org.apache.jmeter.threads.AbstractThreadGroup;
import org.apache.jmeter.threads.PostThreadGroup;
import org.apache.jmeter.threads.SetupThreadGroup;
import org.apache.jmeter.threads.ThreadGroup;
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

    /** How long the groups that end on an error are meant to run, or 0 if none has a set time. */
    long secondsUnlessErrors() {
        return groups.stream().filter(group -> isMain(group) && group instanceof ThreadGroup)
                .map(ThreadGroup.class::cast)
                .filter(group -> group.getOnErrorStopThread() || group.getOnErrorStopTest()
                        || group.getOnErrorStopTestNow())
                .filter(group -> group.getScheduler() && group.getNumThreads() > 0
                        && group.getSamplerController().getPropertyAsInt(LoopController.LOOPS) < 0)
                .mapToLong(group -> group.getDelay() + group.getDuration()).max().orElse(0);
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
        visit(testPlan, root, List.of(), List.of(), List.of());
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

    private void visit(Object node, HashTree children, List<Scope> outer, List<Scope> outerHidden,
            List<String> outerTransactions) {
        List<Scope> covering = new ArrayList<>(outer);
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
                    covering.add(scope);
                }
                scopeOfElement.put(element, seesAll ? wholeTest : covering.get(covering.size() - 1));
            }
        }
        boolean hides = node instanceof TransactionController
                && ((TransactionController) node).isGenerateParentSample();
        List<Scope> hidden = hides ? covering : outerHidden;
        List<String> transactions = new ArrayList<>(outerTransactions);
        if (node instanceof TransactionController) {
            transactions.add(PendingRequest.written((TestElement) node, TestElement.NAME));
        }
        if (node instanceof Sampler) {
            PendingRequest.prepare((Sampler) node, children.list(), transactions);
            hidden.forEach(scope -> scope.hiddenSamplers.add(children));
        }
        for (Object child : children.list()) {
            if (node != testPlan || child instanceof AbstractThreadGroup) {
                visit(child, children.getTree(child), covering, hidden, transactions);
            }
        }
    }
}
