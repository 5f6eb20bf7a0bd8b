package org.loadfuse.functions;

import java.util.Collection;
import java.util.List;
import org.apache.jmeter.engine.util.CompoundVariable;
import org.apache.jmeter.functions.AbstractFunction;
import org.apache.jmeter.functions.InvalidVariableException;
import org.apache.jmeter.samplers.SampleResult;
import org.apache.jmeter.samplers.Sampler;
import org.loadfuse.engine.PlanWithoutElement;

/** {@code ${__loadfuseReason}}: why the test was stopped, or nothing. */
public class StopReason extends AbstractFunction {
    // JMeter loads every function before it runs any plan, and nothing else of a jar that the plan does not name.
    static {
        PlanWithoutElement.guardIfAsked();
    }

    @Override
    public String execute(SampleResult previous, Sampler current) {
        return System.getProperty("loadfuse.reason", "");
    }

    @Override
    public void setParameters(Collection<CompoundVariable> parameters) throws InvalidVariableException {
        checkParameterCount(parameters, 0);
    }

    @Override
    public String getReferenceKey() {
        return "__loadfuseReason";
    }

    @Override
    public List<String> getArgumentDesc() {
        return List.of();
    }
}
