package org.loadfuse.remote;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.jmeter.samplers.SampleResult;

/** What the samples of a remote engine show of each of its threads. The fields are those of Python's `Trail`. */
public final class ThreadTrails {
    /** An Open Model Thread Group names a thread for each arrival. Later ones share a trail. */
    private static final int MOST_THREADS = 50_000;

    private final Map<String, Trail> byThread = new HashMap<>();

    synchronized void add(SampleResult result, int requests) {
        String name = result.getThreadName();
        if (byThread.size() >= MOST_THREADS && !byThread.containsKey(name)) {
            name = name.substring(0, name.lastIndexOf('-') + 1) + 0;
        }
        // A sampler that could not run has no time.
        long endMs = result.getEndTime() > 0 ? result.getEndTime() : System.currentTimeMillis();
        long startMs = result.getStartTime() > 0 ? result.getStartTime() : endMs;
        Trail trail = byThread.computeIfAbsent(name, same -> new Trail());
        trail.requests += requests;
        trail.firstMs = Math.min(trail.firstMs, startMs);
        trail.lastStartMs = Math.max(trail.lastStartMs, startMs);
        trail.lastMs = Math.max(trail.lastMs, endMs);
        trail.lastFailureMs = Math.max(trail.lastFailureMs, result.isSuccessful() ? 0 : endMs);
    }

    public synchronized List<Map<String, Object>> describe() {
        return byThread.entrySet().stream().map(each -> each.getValue().describe(each.getKey()))
                .collect(Collectors.toList());
    }

    private static final class Trail {
        private long requests;
        private long firstMs = Long.MAX_VALUE;
        private long lastStartMs;
        private long lastMs;
        private long lastFailureMs;

        Map<String, Object> describe(String thread) {
            return Map.of("thread", thread, "requests", requests, "first_ms", firstMs, "last_start_ms", lastStartMs,
                    "last_ms", lastMs, "last_failure_ms", lastFailureMs);
        }
    }
}
