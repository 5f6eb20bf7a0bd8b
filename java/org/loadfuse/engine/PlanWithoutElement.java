package org.loadfuse.engine;

import java.util.Set;
import java.util.regex.Pattern;
import org.apache.jmeter.engine.StandardJMeterEngine;
import org.apache.jmeter.testelement.TestStateListener;
import org.loadfuse.link.Hosting;
import org.loadfuse.plan.Plan;
import org.loadfuse.process.ExitStatus;

/** Rules that a headless JMeter was given as properties must not go unheard because its plan has no element. */
public final class PlanWithoutElement implements TestStateListener {
    private static final Set<String> ASK_FOR_NOTHING = Set.of("loadfuse.python", "loadfuse.exit_code");
    private static final Pattern NAMES_RULES = Pattern.compile("\\.(config|rule)");

    private Runnable onTestEnd;

    public static void guardIfAsked() {
        boolean asked = Hosting.isStockHeadless()
                && (!ASK_FOR_NOTHING.containsAll(Plan.ownJMeterProperties().keySet())
                        || Hosting.ownDefinitions().stream().anyMatch(NAMES_RULES.asPredicate()));
        if (asked) {
            StandardJMeterEngine.register(new PlanWithoutElement());
            // A controller of remote engines can do no more than this.
            ExitStatus.demandVerdict("loadfuse properties were given, but nothing was judged. With remote engines, "
                    + "add an AutoStop element to the plan, or use loadfuse run.");
        }
    }

    @Override
    public void testStarted() {
        onTestEnd = LocalEngine.startIfWithoutElement();
    }

    @Override
    public void testEnded() {
        onTestEnd.run();
    }

    @Override
    public void testStarted(String host) {
    }

    @Override
    public void testEnded(String host) {
    }
}
