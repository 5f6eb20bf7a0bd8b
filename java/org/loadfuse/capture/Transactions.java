package org.loadfuse.capture;

import java.util.Arrays;
import java.util.LongSummaryStatistics;
import java.util.function.Predicate;
import java.util.stream.LongStream;
import org.apache.jmeter.control.TransactionController;
import org.apache.jmeter.samplers.SampleResult;

/** Tells transactions from requests, and puts right what JMeter reports of them. */
public final class Transactions {
    private static final String NO_SAMPLES = "Number of samples in transaction : 0,";
    private static final String NO_FAILING_SAMPLES = "number of failing samples : 0";

    private final Predicate<String> mayNameParentSample;

    public Transactions(Predicate<String> mayNameParentSample) {
        this.mayNameParentSample = mayNameParentSample;
    }

    public boolean is(SampleResult result) {
        return isUnfinished(result) ? isParentSample(result)
                : TransactionController.isFromTransactionController(result);
    }

    /** A parent sample gets its message only as it ends. */
    public static boolean isUnfinished(SampleResult transaction) {
        return "".equals(transaction.getResponseMessage());
    }

    /** By an assertion on the transaction itself. An unfinished one has no code or time to assert on. */
    public static boolean failedAlone(SampleResult transaction) {
        return !transaction.isSuccessful() && transaction.getResponseMessage().endsWith(NO_FAILING_SAMPLES);
    }

    /** The transaction's own record, without those that it holds. */
    public void append(Lane lane, SampleResult transaction, int flags) {
        long elapsedMs = transaction.getTime();
        // A transaction without a parent sample takes its thread's name from the first result that it hears of.
        boolean measured = !transaction.getResponseMessage().startsWith(NO_SAMPLES)
                && !transaction.getThreadName().isEmpty();
        if (isUnfinished(transaction)) {
            // JMeter leaves the pauses in one that was cut short, and makes one with no request end in 1970.
            LongSummaryStatistics requests = requestTimes(transaction).summaryStatistics();
            elapsedMs = requests.getSum();
            measured = requests.getCount() > 0;
        }
        int own = !measured ? Contexts.UNMEASURED : failedAlone(transaction) ? Contexts.FAILED_ALONE : 0;
        lane.append(transaction, elapsedMs, flags | Contexts.TRANSACTION | own);
    }

    private LongStream requestTimes(SampleResult transaction) {
        return Arrays.stream(transaction.getSubResults())
                .flatMapToLong(child -> is(child) ? requestTimes(child) : LongStream.of(child.getTime()));
    }

    /** A sampler may leave its message blank too, and hold sub-results. */
    private boolean isParentSample(SampleResult blank) {
        if (blank.getClass() != SampleResult.class || !"".equals(blank.getDataType())
                || !mayNameParentSample.test(blank.getSampleLabel())) {
            return false;
        }
        SampleResult[] children = blank.getSubResults();
        return children.length == 0 ? blank.getEndTime() == 0
                : !(blank.getSampleLabel() + "-0").equals(children[0].getSampleLabel());
    }
}
