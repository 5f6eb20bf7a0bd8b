package org.loadfuse.link;

import java.io.File;
import java.util.List;
import java.util.Optional;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.jmeter.JMeter;
import org.apache.jmeter.NewDriver;
import org.apache.jmeter.services.FileServer;
import org.apache.jmeter.util.JMeterUtils;
import org.loadfuse.process.ExitStatus;
import org.loadfuse.process.Threads;

/** JMeter inside a Python process, as {@code loadfuse run} starts it. No logger: JMeter sets logging up later. */
public final class Hosting {
    private static final Pattern OWN_DEFINITION = Pattern.compile("(?<= )-[JG] ?(?i:loadfuse)\\.\\S*( (?!-)\\s*\\S)?");

    private static volatile Evaluator evaluator;
    private static volatile File plan;
    private static volatile File planCopy;
    private static volatile boolean planLoaded;
    private static volatile String commandLine = System.getProperty("sun.java.command", "");

    private Hosting() {
    }

    /**
     * Runs JMeter and ends the process.
     *
     * @param copy what the arguments name in place of the plan, with an element added; null if there is none
     */
    public static void run(Evaluator host, String[] arguments, String original, String copy) {
        evaluator = host;
        ExitStatus.markHosted();
        commandLine = "jmeter " + String.join(" ", arguments);
        plan = new File(original).getAbsoluteFile();
        if (copy != null) {
            planCopy = new File(copy);
            planCopy.getParentFile().deleteOnExit();
            planCopy.deleteOnExit();
        }
        NewDriver.main(arguments);
        // JMeter prints its usage and returns normally where an option is wrong.
        ExitStatus.exitWhenQuiet(planLoaded ? ExitStatus.JMETER_FAILED : ExitStatus.BAD_INPUT);
    }

    /** A hook for JPype, which keeps Python callable only for hooks that it runs itself. */
    public static Thread shutdownHook() {
        return Threads.unstarted("last verdict", ExitStatus::interruptLatest);
    }

    /** Makes data files and included plans resolve beside the original, and not beside its copy. */
    public static void onPlanLoading() {
        planLoaded = true;
        if (planCopy != null) {
            FileServer.getFileServer().setBaseForScript(plan);
        }
    }

    public static boolean isStockHeadless() {
        return JMeter.isNonGUI() && evaluator == null && JMeterUtils.getJMeterProperties() != null;
    }

    public static Optional<Evaluator> evaluator() {
        return Optional.ofNullable(evaluator);
    }

    /** loadfuse's properties as they were typed, each value cut short. JMeter drops empty ones. */
    public static List<String> ownDefinitions() {
        return OWN_DEFINITION.matcher(commandLine).results().map(MatchResult::group).collect(Collectors.toList());
    }

    public static String commandLine() {
        return commandLine;
    }

    public static Optional<File> planCopy() {
        return Optional.ofNullable(planCopy);
    }
}
