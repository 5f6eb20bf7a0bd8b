package org.loadfuse.capture;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * One number for all that a sample is, apart from its figures, so that records hold no text. Only a new context
 * takes a lock or allocates, which a map with a compound key would do for every sample.
 *
 * <p>The dimensions and flags are those of {@code loadfuse/model/dimensions.py}.
 */
public final class Contexts {
    static final int TRANSACTION = 1;
    public static final int NESTED = 2;
    static final int OUTSIDE_MAIN = 4;
    static final int UNMEASURED = 8;
    static final int FAILED_ALONE = 16;

    /** Ids wrap here. By then every record that used the old meaning of an id has long been delivered. */
    private static final int ID_RANGE = 1 << 23;
    private static final int MOST_REMEMBERED = 1 << 16;
    private static final int LONGEST_NAME = 10_000;

    private final Context[] buckets = new Context[MOST_REMEMBERED];
    private final Set<String> labels = ConcurrentHashMap.newKeySet();
    private Map<String, List<Object>> unsent = new HashMap<>();
    private int nextId;

    /** {@code origin} has the dimensions that many samples share. It is compared by identity. */
    int idOf(String anyLabel, String anyCode, int flags, Map<String, Object> origin) {
        String label = shortened(anyLabel);
        String code = shortened(anyCode);
        int hash = label.hashCode() * 31 + code.hashCode();
        int bucket = (hash ^ hash >>> 16) & MOST_REMEMBERED - 1;
        for (Context known = buckets[bucket]; known != null; known = known.next) {
            if (known.flags == flags && known.origin == origin && known.label.equals(label)
                    && known.code.equals(code)) {
                return known.id;
            }
        }
        return define(bucket, label, code, flags, origin);
    }

    boolean knowsLabel(String label) {
        return labels.contains(label);
    }

    /** The contexts defined since the last call, by dimension. Their ids follow on from those before. */
    public synchronized Map<String, List<Object>> takeNew() {
        Map<String, List<Object>> taken = unsent;
        unsent = new HashMap<>();
        return taken;
    }

    /** Threads that race here give one context two ids, which does no harm. */
    private synchronized int define(int bucket, String label, String code, int flags, Map<String, Object> origin) {
        if (nextId % MOST_REMEMBERED == 0) {
            Arrays.fill(buckets, null);
            labels.clear();
        }
        for (Map<String, ?> values : List.of(origin, Map.of("label", label, "code", code, "flags", flags))) {
            values.forEach((name, value) -> unsent.computeIfAbsent(name, same -> new ArrayList<>()).add(value));
        }
        labels.add(label);
        buckets[bucket] = new Context(nextId, label, code, flags, origin, buckets[bucket]);
        nextId = (nextId + 1) % ID_RANGE;
        return buckets[bucket].id;
    }

    private static String shortened(String name) {
        return name == null ? "" : name.length() <= LONGEST_NAME ? name : name.substring(0, LONGEST_NAME);
    }

    /** Its fields are final, so any thread that finds it sees it whole. */
    private static final class Context {
        private final int id;
        private final String label;
        private final String code;
        private final int flags;
        private final Map<String, Object> origin;
        private final Context next;

        Context(int id, String label, String code, int flags, Map<String, Object> origin, Context next) {
            this.id = id;
            this.label = label;
            this.code = code;
            this.flags = flags;
            this.origin = origin;
            this.next = next;
        }
    }
}
