import java.io.File;
import org.apache.jmeter.engine.StandardJMeterEngine;
import org.apache.jmeter.save.SaveService;
import org.apache.jmeter.util.JMeterUtils;

/** Drives JMeter's engine itself, as jmeter-java-dsl or a JUnit test does. Arguments: home, then plans. */
public final class EmbeddingHost {
    private EmbeddingHost() {
    }

    public static void main(String[] arguments) throws Exception {
        JMeterUtils.setJMeterHome(arguments[0]);
        JMeterUtils.loadJMeterProperties(arguments[0] + "/bin/jmeter.properties");
        JMeterUtils.setProperty("port", System.getProperty("port"));
        // Some hosts claim to be headless JMeter.
        System.setProperty("JMeter.NonGui", "true");
        for (int plan = 1; plan < arguments.length; plan++) {
            StandardJMeterEngine engine = new StandardJMeterEngine();
            engine.configure(SaveService.loadTree(new File(arguments[plan])));
            engine.run();
            System.out.println("host goes on, auto_stopped=" + System.getProperty("auto_stopped"));
        }
    }
}
