package org.loadfuse.link;

import java.io.BufferedReader;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URISyntaxException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.jmeter.util.JMeterUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A Python process that runs the package inside this very jar, so the two halves cannot differ in version. */
public final class PythonChild implements Evaluator {
    private static final Logger LOG = LoggerFactory.getLogger(PythonChild.class);
    /** These are meant for JMeter's JVM. An agent, a debug port or a large heap would break the child's. */
    private static final List<String> JVM_VARIABLES = List.of("JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS");

    private static PythonChild early;

    private final String python;
    private final String marker = "loadfuse-" + Long.toHexString(ThreadLocalRandom.current().nextLong());
    private final Process process;
    private final DataOutputStream requests;
    private final BufferedReader output;
    private final byte[] chunk = new byte[1 << 18];
    private String lastPrinted = "";
    private boolean hasAnswered;

    public PythonChild() throws IOException {
        Path jar = ownJar();
        python = interpreter(jar);
        ProcessBuilder builder = new ProcessBuilder(python, jar.toString(), marker);
        builder.environment().keySet().removeAll(JVM_VARIABLES);
        builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
        builder.environment().put("PYTHONUNBUFFERED", "1");
        builder.environment().put("PYTHONIOENCODING", "utf-8:backslashreplace");
        try {
            process = builder.redirectErrorStream(true).start();
        } catch (IOException cause) {
            throw unusable(cause.getMessage());
        }
        requests = new DataOutputStream(process.getOutputStream());
        output = new BufferedReader(new InputStreamReader(process.getInputStream(), StandardCharsets.UTF_8));
    }

    /** Lets Python start while a headless JMeter is still getting ready. Unused, it ends with JMeter. */
    public static synchronized void startEarly() {
        if (Hosting.isStockHeadless()) {
            try {
                early = new PythonChild();
            } catch (IOException cause) {
                LOG.debug("The start of the test will try again, and report this", cause);
            }
        }
    }

    public static synchronized PythonChild take() throws IOException {
        PythonChild child = early == null ? new PythonChild() : early;
        early = null;
        return child;
    }

    @Override
    public String exchange(String message, ByteBuffer records) throws IOException {
        try {
            send(message.getBytes(StandardCharsets.UTF_8), records);
        } catch (IOException brokenPipe) {
            LOG.debug("The child is gone; its last output says why", brokenPipe);
        }
        for (String line = output.readLine(); line != null; line = output.readLine()) {
            if (line.startsWith(marker)) {
                hasAnswered = true;
                return line.substring(marker.length());
            }
            if (!line.isBlank()) {
                lastPrinted = line.strip();
                LOG.info("Python printed: {}", line);
            }
        }
        String ending = "ended with status " + process.onExit().join().exitValue();
        throw hasAnswered ? new IOException("its Python process " + ending)
                : unusable(lastPrinted.isEmpty() ? "it " + ending : lastPrinted);
    }

    /** Ends the process, even if it is stuck. */
    void end() {
        // A launcher such as a virtual environment's on Windows has the real interpreter as its child.
        process.descendants().forEach(ProcessHandle::destroyForcibly);
        process.toHandle().destroyForcibly();
        process.onExit().join();
    }

    private void send(byte[] message, ByteBuffer records) throws IOException {
        requests.writeInt(message.length);
        requests.writeInt(records.remaining());
        while (records.hasRemaining()) {
            int length = Math.min(chunk.length, records.remaining());
            records.get(chunk, 0, length);
            requests.write(chunk, 0, length);
        }
        requests.write(message);
        requests.flush();
    }

    private IOException unusable(String cause) {
        return new IOException("\"" + python + "\" is no usable Python (" + cause + "). loadfuse needs Python 3.10 or "
                + "later with NumPy and JPype. Mend it with: \"" + python + "\" -m pip install numpy jpype1, or name "
                + "another with -Jloadfuse.python=PATH, or run: loadfuse install \""
                + JMeterUtils.getJMeterHome() + "\"");
    }

    private static Path ownJar() throws IOException {
        try {
            return Path.of(PythonChild.class.getProtectionDomain().getCodeSource().getLocation().toURI());
        } catch (URISyntaxException | IllegalArgumentException cause) {
            throw new IOException("jmeter-loadfuse.jar must be a local file", cause);
        }
    }

    private static String interpreter(Path jar) throws IOException {
        String chosen = JMeterUtils.getPropDefault("loadfuse.python", "");
        if (!chosen.isEmpty()) {
            return chosen;
        }
        Path recorded = jar.resolveSibling("jmeter-loadfuse.python");
        if (Files.exists(recorded)) {
            return Files.readString(recorded).strip();
        }
        return System.getProperty("os.name").startsWith("Windows") ? "python" : "python3";
    }
}
