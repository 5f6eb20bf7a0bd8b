package org.loadfuse.engine;

import java.util.Map;

/** The JMeter engines of one run: the local one, or the remote ones of a controller. */
interface Engines {
    /** The elements and the kind of run, for the evaluator's first message. */
    Map<String, Object> describe();

    /** What the evaluator needs to know of them in every later message. */
    Map<String, Object> state();

    /** The same, and what only the last message has. */
    default Map<String, Object> finalState() {
        return state();
    }

    /** The run has been judged. */
    default void release() {
    }

    /** Lets no new request start, and interrupts those that outlast the grace. tearDown is left whole unless hung. */
    void stop(int graceSeconds, boolean isHung);
}
