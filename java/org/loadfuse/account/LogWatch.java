package org.loadfuse.account;

import java.util.List;
import org.apache.jmeter.JMeter;
import org.apache.jmeter.threads.JMeterContext;
import org.apache.jmeter.threads.JMeterContextService;
import org.apache.jmeter.threads.JMeterThread;
import org.apache.logging.log4j.LogManager;
import org.apache.logging.log4j.core.LogEvent;
import org.apache.logging.log4j.core.Logger;
import org.apache.logging.log4j.core.appender.AbstractAppender;
import org.apache.logging.log4j.core.config.Property;

/** Hears what JMeter tells only its log: exceptions on sampler threads, and a stop from outside. */
public final class LogWatch extends AbstractAppender {
    public volatile boolean stoppedFromOutside;

    private final List<GroupWatch> groups;

    public LogWatch(List<GroupWatch> groups) {
        super("loadfuse", null, null, true, Property.EMPTY_ARRAY);
        this.groups = groups;
    }

    /** A program that has JMeter inside it may send Log4j's calls elsewhere. */
    public void listen(boolean on) {
        if (LogManager.getRootLogger() instanceof Logger) {
            Logger root = (Logger) LogManager.getRootLogger();
            if (on) {
                start();
                root.addAppender(this);
            } else {
                root.removeAppender(this);
            }
        }
    }

    @Override
    public void append(LogEvent event) {
        if (JMeter.class.getName().equals(event.getLoggerName())) {
            stoppedFromOutside |= event.getMessage().getFormattedMessage().matches("Command: (Shutdown|StopTestNow).*");
        } else if (event.getThrown() != null && JMeterThread.class.getName().equals(event.getLoggerName())) {
            String message = event.getMessage().getFormattedMessage();
            JMeterContext context = JMeterContextService.getContext();
            boolean crashed = message.startsWith("Test failed");
            boolean lost = message.startsWith("Error while processing sampler");
            // What an interruption throws into a thread that was told to end costs nothing.
            if ((crashed || lost) && context.getThread() != null && GroupWatch.isRunning(context.getThread())) {
                groups.stream().filter(watch -> watch.group == context.getThreadGroup())
                        .forEach(watch -> watch.noteThrown(crashed ? "crashed" : "lost_results", event.getThrown()));
            }
        }
    }
}
