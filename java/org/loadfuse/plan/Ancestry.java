package org.loadfuse.plan;

import java.util.ArrayList;
import java.util.List;
import org.apache.jmeter.control.TransactionController;
import org.apache.jmeter.samplers.Sampler;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jorphan.collections.HashTree;
import org.loadfuse.capture.Elements;
import org.loadfuse.capture.PendingRequest;

/** What the elements above a place in the plan mean for a sampler there. */
final class Ancestry {
    private final List<ListenerScope> covering = new ArrayList<>();
    private final List<String> transactions = new ArrayList<>();
    /** The scopes from which a parent sample keeps the results until it ends. */
    private List<ListenerScope> hidden = List.of();
    private boolean forked;
    private boolean mayBeIgnored;

    /** Steps into an element that holds {@code ownScopes}, and notes what a sampler there will need. */
    Ancestry enter(TestElement element, HashTree children, List<ListenerScope> ownScopes) {
        Ancestry inner = new Ancestry();
        inner.covering.addAll(covering);
        inner.covering.addAll(ownScopes);
        inner.transactions.addAll(transactions);
        inner.forked = forked || Elements.isFork(element);
        inner.mayBeIgnored = mayBeIgnored || element instanceof Sampler && Scripts.ignoreResults(element)
                || children.list().stream().anyMatch(child -> child instanceof TestElement
                        && !(child instanceof Sampler) && Scripts.ignoreResults((TestElement) child));
        boolean forkWithResult = Elements.isFork(element) && element.getPropertyAsBoolean("PARENT_SAMPLE");
        if (element instanceof TransactionController || forkWithResult) {
            inner.transactions.add(Elements.written(element, TestElement.NAME));
        }
        if (element instanceof TransactionController && ((TransactionController) element).isGenerateParentSample()) {
            inner.hidden = inner.covering;
        } else if (!Elements.isFork(element)) {
            inner.hidden = hidden;
        }
        if (element instanceof Sampler && (!Elements.isFork(element) || forkWithResult)) {
            PendingRequest.prepare((Sampler) element, transactions, inner.mayBeIgnored);
            hidden.forEach(scope -> scope.hiddenSamplers.add(children));
            if (forked) {
                inner.covering.forEach(scope -> scope.forkedSamplers.add(children));
            }
        }
        return inner;
    }
}
