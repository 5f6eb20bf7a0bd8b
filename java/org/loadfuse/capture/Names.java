package org.loadfuse.capture;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Numbers for labels or codes, so that records hold no text. Only a new name takes a lock. */
public final class Names {
    /** Ids wrap here. By then every record that used the old meaning of an id has long been delivered. */
    private static final int ID_RANGE = 1 << 23;
    private static final int MOST_REMEMBERED = 50_000;
    private static final int LONGEST_NAME = 10_000;

    private final Map<String, Integer> ids = new ConcurrentHashMap<>();
    private List<String> unsent = new ArrayList<>();
    private int nextId;

    int idOf(String name) {
        Integer id = ids.get(name == null ? "" : name);
        return id == null ? define(name == null ? "" : name) : id;
    }

    boolean knows(String name) {
        return ids.containsKey(name);
    }

    /** The names defined since the last call. Their ids follow on from those before. */
    public synchronized List<String> takeNew() {
        List<String> taken = unsent;
        unsent = new ArrayList<>();
        return taken;
    }

    private synchronized int define(String name) {
        if (ids.size() >= MOST_REMEMBERED) {
            ids.clear();
        }
        return ids.computeIfAbsent(name.substring(0, Math.min(name.length(), LONGEST_NAME)), text -> {
            unsent.add(text);
            int id = nextId;
            nextId = (id + 1) % ID_RANGE;
            return id;
        });
    }
}
