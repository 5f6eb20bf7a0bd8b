package org.loadfuse;

import java.util.concurrent.TimeUnit;
import kg.apc.jmeter.reporters.AutoStop;
import org.apache.jmeter.samplers.SampleEvent;
import org.apache.jmeter.samplers.SampleListener;
import org.apache.jmeter.samplers.SampleResult;
import org.apache.jmeter.samplers.Sampler;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jmeter.testelement.TestStateListener;
import org.loadfuse.capture.Recorder;
import org.loadfuse.capture.SampleBuffer;
import org.loadfuse.capture.Transactions;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** What a sampler thread does for the listener, per sample. The two listeners need a class path each. */
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@OperationsPerInvocation(ListenerBenchmark.SAMPLES)
public class ListenerBenchmark {
    static final int SAMPLES = 1024;
    private static final int LABELS = 16;

    @Benchmark
    public void loadfuse(Loadfuse listener, Samples samples) {
        for (int sample = 0; sample < SAMPLES; sample++) {
            Sampler sampler = samples.samplers[sample % LABELS];
            listener.element.sampleStarting(sampler);
            listener.element.sampleEnded(sampler);
            listener.element.sampleOccurred(samples.events[sample % LABELS]);
        }
    }

    @Benchmark
    public void original(Original listener, Samples samples) {
        for (int sample = 0; sample < SAMPLES; sample++) {
            listener.element.sampleOccurred(samples.events[sample % LABELS]);
        }
    }

    @State(Scope.Thread)
    public static class Samples {
        final Sampler[] samplers = new Sampler[LABELS];
        final SampleEvent[] events = new SampleEvent[LABELS];

        @Setup
        public void make() {
            for (int label = 0; label < LABELS; label++) {
                samplers[label] = new NullSampler();
                samplers[label].setName("GET /api/" + label);
                SampleResult result = samplers[label].sample(null);
                events[label] = new SampleEvent(result, "Users");
            }
        }
    }

    /** A buffer for each thread, so that emptying it, which is the pump's work, stays out of the timing. */
    @State(Scope.Thread)
    public static class Loadfuse {
        final AutoStop element = new AutoStop();
        private final SampleBuffer buffer = new SampleBuffer();

        @Setup
        public void attach() {
            element.attach(new Recorder(buffer, 0, () -> true, new Transactions(label -> false)), null);
        }

        @Setup(Level.Invocation)
        public void drain() {
            buffer.drain(0);
            if (buffer.lost() > 0) {
                throw new IllegalStateException("samples were dropped, which is quicker than keeping them");
            }
        }
    }

    @State(Scope.Benchmark)
    public static class Original {
        final SampleListener element = new AutoStop();

        @Setup
        public void start() {
            ((TestElement) element).setProperty("avg_response_time", "2000");
            ((TestElement) element).setProperty("error_rate", "10");
            ((TestStateListener) element).testStarted();
        }
    }
}
