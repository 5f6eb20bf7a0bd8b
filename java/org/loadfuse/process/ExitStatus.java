package org.loadfuse.process;

import java.util.Arrays;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import org.apache.jmeter.JMeter;
import org.apache.jmeter.util.JMeterUtils;

/** Ends a headless JMeter with the verdict's status, once its result file and dashboard are written. */
public final class ExitStatus {
    public static final int JMETER_FAILED = 1;
    public static final int BAD_INPUT = 2;
    public static final int INCOMPLETE = 5;

    private static final int HOOK_POLL_MS = 200;
    private static final int LONGEST_WAIT_FOR_HOOKS_MS = 10_000;
    private static final AtomicBoolean GUARDED = new AtomicBoolean();
    private static final AtomicBoolean WAITING = new AtomicBoolean();
    private static volatile Integer status;
    private static volatile boolean exitIsOurs;
    private static volatile boolean hosted;
    private static volatile Supplier<Integer> latestRun;
    private static volatile String ifNothingIsJudged;

    private ExitStatus() {
    }

    /** JMeter runs inside {@code loadfuse run}, which ends the process itself. */
    public static void markHosted() {
        hosted = true;
    }

    public static void set(int verdict) {
        if (!mayExit()) {
            return;
        }
        status = status == null || status == 0 ? verdict : status;
        if (verdict != 0 && !hosted && !WAITING.getAndSet(true)) {
            Thread waiter = Threads.unstarted("exit", () -> exitWhenQuiet(verdict));
            waiter.setDaemon(false);
            waiter.start();
        }
    }

    /** Waits, as the JVM itself would, for the last thread that is no daemon. */
    public static void exitWhenQuiet(int withoutVerdict) {
        for (Thread busy = busyThread(); busy != null; busy = busyThread()) {
            try {
                busy.join();
            } catch (InterruptedException ignored) {
                // JPype interrupts threads as the JVM exits.
            }
        }
        status = status == null ? withoutVerdict : status;
        exitNow();
    }

    public static void exitNow() {
        if (status != null) {
            exitIsOurs = true;
            // A frozen evaluator in this process could block JPype's hook for ever.
            Threads.daemon("halt", () -> {
                Threads.sleep(LONGEST_WAIT_FOR_HOOKS_MS);
                Runtime.getRuntime().halt(status);
            });
            System.exit(status);
        }
    }

    /** Should the JVM exit early, {@code interruption} ends the run and gives its status. */
    public static void follow(Supplier<Integer> interruption) {
        latestRun = interruption;
        guardAgainstEarlyExit();
    }

    /** Should the JVM end before any run has begun, it ends with that problem and no verdict. */
    public static void demandVerdict(String problem) {
        ifNothingIsJudged = problem;
        guardAgainstEarlyExit();
    }

    /** The latest run's status, or null if there was no run. */
    public static Integer interruptLatest() {
        return latestRun == null ? null : latestRun.get();
    }

    private static void guardAgainstEarlyExit() {
        if (!GUARDED.getAndSet(true)) {
            Runtime.getRuntime().addShutdownHook(Threads.unstarted("shutdown", ExitStatus::onShutdown));
        }
    }

    /** Someone else may be ending the JVM: a signal, a script in the plan, or jmeterengine.force.system.exit. */
    private static void onShutdown() {
        Integer verdict = interruptLatest();
        if (verdict == null && ifNothingIsJudged != null) {
            Output.error("INCOMPLETE: " + ifNothingIsJudged);
            verdict = status = INCOMPLETE;
        }
        boolean byScript = anyThreadIsIn("java.lang.Shutdown", "org.apache.jmeter.threads.JMeterThread");
        if (exitIsOurs || !mayExit() || verdict == null || verdict == 0 || status == null && !byScript) {
            return;
        }
        // A hook cannot call exit, and halting would cut short the hook that closes the result file.
        do {
            Threads.sleep(HOOK_POLL_MS);
        } while (anyThreadIsIn("org.apache.jmeter.reporters.ResultCollector$ShutdownHook"));
        Runtime.getRuntime().halt(verdict);
    }

    /** Never in the GUI, on a server, or where another program has JMeter inside it. */
    private static boolean mayExit() {
        String loader = ExitStatus.class.getClassLoader().getClass().getName();
        boolean isStock = JMeter.isNonGUI() && loader.equals("org.apache.jmeter.DynamicClassLoader");
        return hosted || isStock && JMeterUtils.getPropDefault("loadfuse.exit_code", true);
    }

    private static Thread busyThread() {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> !thread.isDaemon() && thread != Thread.currentThread())
                .filter(thread -> !thread.getName().equals("DestroyJavaVM"))
                .findAny().orElse(null);
    }

    private static boolean anyThreadIsIn(String... classNames) {
        return Thread.getAllStackTraces().values().stream().anyMatch(stack -> Arrays.stream(classNames)
                .allMatch(name -> Arrays.stream(stack).anyMatch(frame -> frame.getClassName().equals(name))));
    }
}
