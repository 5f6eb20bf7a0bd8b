package org.loadfuse;

import java.util.ArrayList;
import java.util.List;
import org.apache.jmeter.control.Controller;
import org.apache.jmeter.control.TransactionController;
import org.apache.jmeter.samplers.Sampler;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jorphan.collections.HashTree;

/** What the elements above a place in the plan mean for a sampler there. */
final class Surroundings {
    private final List<Scope> covering = new ArrayList<>();
    private final List<String> transactions = new ArrayList<>();
    /** The scopes from which a parent sample keeps the results until it ends. */
    private List<Scope> hidden = List.of();
    private boolean forked;
    private boolean mayBeIgnored;

    /** A sampler that runs others on threads of its own, as the Parallel Controller plugin does. */
    static boolean isFork(Object element) {
        return element instanceof Sampler && element instanceof Controller;
    }

    /** Steps into an element that holds {@code ownScopes}, and notes what a sampler there will need. */
    Surroundings enter(TestElement element, HashTree children, List<Scope> ownScopes) {
        Surroundings inner = new Surroundings();
        inner.covering.addAll(covering);
        inner.covering.addAll(ownScopes);
        inner.transactions.addAll(transactions);
        inner.forked = forked || isFork(element);
        inner.mayBeIgnored = mayBeIgnored || element instanceof Sampler && Scripts.ignoreResults(element)
                || children.list().stream().anyMatch(child -> child instanceof TestElement
                        && !(child instanceof Sampler) && Scripts.ignoreResults((TestElement) child));
        boolean forkWithResult = isFork(element) && element.getPropertyAsBoolean("PARENT_SAMPLE");
        if (element instanceof TransactionController || forkWithResult) {
            inner.transactions.add(PendingRequest.written(element, TestElement.NAME));
        }
        if (element instanceof TransactionController && ((TransactionController) element).isGenerateParentSample()) {
            inner.hidden = inner.covering;
        } else if (!isFork(element)) {
            inner.hidden = hidden;
        }
        if (element instanceof Sampler && (!isFork(element) || forkWithResult)) {
            PendingRequest.prepare((Sampler) element, transactions, inner.mayBeIgnored);
            hidden.forEach(scope -> scope.hiddenSamplers.add(children));
            if (forked) {
                inner.covering.forEach(scope -> scope.forkedSamplers.add(children));
            }
        }
        return inner;
    }
}
