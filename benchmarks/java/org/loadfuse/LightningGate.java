package org.loadfuse;

import java.io.File;
import uk.co.automatictester.lightning.TestSet;
import uk.co.automatictester.lightning.config.LightningConfig;
import uk.co.automatictester.lightning.data.JMeterTransactions;

/** Has Lightning judge a result file. Arguments: its XML config, and the file. */
public final class LightningGate {
    private LightningGate() {
    }

    public static void main(String[] arguments) {
        LightningConfig config = new LightningConfig();
        config.readTests(new File(arguments[0]));
        TestSet tests = TestSet.fromClientSideTest(config.getClientSideTests());
        tests.executeClientSideTests(JMeterTransactions.fromFile(new File(arguments[1])));
        System.exit(tests.getPassCount() == tests.getTestCount() ? 0 : 1);
    }
}
