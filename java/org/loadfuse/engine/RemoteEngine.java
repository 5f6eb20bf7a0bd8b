package org.loadfuse.engine;

import java.rmi.NotBoundException;
import java.rmi.RemoteException;
import java.rmi.registry.LocateRegistry;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.jmeter.engine.RemoteJMeterEngine;
import org.apache.jmeter.rmi.RmiUtils;
import org.loadfuse.plan.ListenerScope;
import org.loadfuse.process.Threads;
import org.loadfuse.remote.RemoteRecorder;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One {@code jmeter -s} server, as its controller sees it. */
final class RemoteEngine {
    private static final Logger LOG = LoggerFactory.getLogger(RemoteEngine.class);
    private static final int REFUSALS_TO_BE_LOST = 3;
    private static final int SILENT_SECONDS_TO_BE_LOST = 60;

    final String host;
    /** By scope. */
    final Map<Integer, RemoteRecorder> recorders = new HashMap<>();
    int startedElements;
    int endedElements;
    volatile boolean over;
    volatile boolean tearDownSeen;

    private volatile int refusals;
    private volatile int silentSeconds;

    RemoteEngine(String host) {
        this.host = host;
    }

    Map<String, Object> finalState() {
        RemoteRecorder wholeTest = recorders.get(ListenerScope.WHOLE_TEST);
        List<?> trails = wholeTest == null ? List.of() : wholeTest.trails.describe();
        return Map.of("host", host, "over", over, "trails", trails);
    }

    /** Asks the server once a second whether it is there, as JMeter would wait for a dead one for ever. */
    void watch() {
        while (!over) {
            try {
                lookUp();
                refusals = 0;
                silentSeconds = 0;
            } catch (RemoteException | NotBoundException gone) {
                refusals++;
            }
            Threads.sleep(TimeUnit.SECONDS.toMillis(1));
        }
    }

    /** To be called once a second. Counting the calls keeps a pause of this JVM from looking like a loss. */
    boolean seemsLost() {
        return !over && (refusals >= REFUSALS_TO_BE_LOST || ++silentSeconds > SILENT_SECONDS_TO_BE_LOST);
    }

    /** Blocks. A server stops whatever it is running, so one that has ended is left alone. */
    void stop(boolean now) {
        try {
            RemoteJMeterEngine remote = lookUp();
            if (!over) {
                remote.rstopTest(now);
            }
        } catch (RemoteException | NotBoundException cause) {
            LOG.warn("Could not stop the engine {}: {}", host, cause.toString());
        }
    }

    private RemoteJMeterEngine lookUp() throws RemoteException, NotBoundException {
        int colon = host.indexOf(':', host.indexOf(']'));
        String name = colon < 0 ? host : host.substring(0, colon);
        int port = colon < 0 ? RmiUtils.DEFAULT_RMI_PORT : Integer.parseInt(host.substring(colon + 1));
        return (RemoteJMeterEngine) LocateRegistry.getRegistry(name, port, RmiUtils.createClientSocketFactory())
                .lookup("JMeterEngine");
    }
}
