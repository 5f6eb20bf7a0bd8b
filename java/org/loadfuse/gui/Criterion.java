package org.loadfuse.gui;

import java.util.List;
import java.util.function.Function;

/** One of the six criteria: a sentence with a gap for each of its properties. */
final class Criterion {
    static final String GAP = "_";
    static final List<Criterion> ALL = List.of(
            new Criterion("Response time", "the average response time is above _ ms for _ s",
                    "avg_response_time", "avg_response_time_length"),
            new Criterion("Latency", "the average latency is above _ ms for _ s",
                    "avg_response_latency", "avg_response_latency_length"),
            new Criterion("Error rate", "the error rate is above _ % for _ s",
                    "error_rate", "error_rate_length"),
            new Criterion("Error count", "there are more than _ errors within _ s",
                    "error_count", "error_count_length"),
            new Criterion("Percentile", "percentile _ of all response times so far is above _ ms for _ s",
                    "percentile_value", "percentile_response_time", "percentile_response_time_secs"),
            new Criterion("Growth",
                    "percentile _ of response times grows by at least _ % from one _ s window to the next",
                    "rel_percentile_value", "rel_percentile_threshold_pct", "rel_percentile_window_secs"));

    /** Names the criterion in an error. */
    final String title;
    final String sentence;
    final List<String> properties;

    private Criterion(String title, String sentence, String... properties) {
        this.title = title;
        this.sentence = sentence;
        this.properties = List.of(properties);
    }

    String filledIn(Function<String, String> valueOf) {
        String format = sentence.replace("%", "%%").replace(GAP, "%s");
        return String.format(format, properties.stream().map(valueOf).toArray());
    }
}
