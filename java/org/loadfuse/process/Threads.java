package org.loadfuse.process;

/** Helper threads. None of them keeps the JVM alive. */
public final class Threads {
    private Threads() {
    }

    public static Thread unstarted(String name, Runnable task) {
        Thread thread = new Thread(task, "loadfuse " + name);
        thread.setDaemon(true);
        return thread;
    }

    public static void daemon(String name, Runnable task) {
        unstarted(name, task).start();
    }

    /** Returns early on an interrupt and swallows it: JPype interrupts threads as the JVM exits. */
    public static void sleep(long milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException ignored) {
            // The caller's loop decides whether to go on.
        }
    }
}
