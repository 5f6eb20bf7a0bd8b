package org.loadfuse.process;

import java.lang.reflect.Field;

/** Reads what JMeter keeps to itself. */
public final class Fields {
    private Fields() {
    }

    /** {@code owner} is null for a static field. */
    public static Object read(Class<?> kind, Object owner, String name) {
        try {
            Field field = kind.getDeclaredField(name);
            field.setAccessible(true);
            return field.get(owner);
        } catch (ReflectiveOperationException cause) {
            throw new IllegalStateException("loadfuse needs JMeter 5.5 or later", cause);
        }
    }
}
