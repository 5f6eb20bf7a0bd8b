package org.loadfuse.plan;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.jmeter.JMeter;
import org.apache.jmeter.control.ReplaceableController;
import org.apache.jmeter.engine.util.CompoundVariable;
import org.apache.jmeter.exceptions.IllegalUserActionException;
import org.apache.jmeter.gui.GuiPackage;
import org.apache.jmeter.gui.tree.JMeterTreeModel;
import org.apache.jmeter.gui.tree.JMeterTreeNode;
import org.apache.jmeter.save.SaveService;
import org.apache.jmeter.services.FileServer;
import org.apache.jmeter.testelement.TestPlan;
import org.apache.jmeter.threads.JMeterContextService;
import org.apache.jmeter.util.JMeterUtils;
import org.apache.jorphan.collections.HashTree;
import org.apache.jorphan.collections.ListedHashTree;
import org.loadfuse.capture.Listener;
import org.loadfuse.link.Hosting;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What a controller of remote engines has to do for itself, since the running plan is on the servers. */
public final class ControllerPlan {
    private static final Logger LOG = LoggerFactory.getLogger(ControllerPlan.class);
    /** A name and a value, or a file. Each may hold blanks, so it runs up to the next option. */
    private static final Pattern GLOBAL_OPTION =
            Pattern.compile(" (?:-G ?|--globalproperty[ =])([^=]+?)(?:=(.*?))?(?= -|$)", Pattern.DOTALL);

    private ControllerPlan() {
    }

    /** Must run before JMeter builds its sample senders. Their default is a batch a minute. */
    public static void askForPromptSamples() {
        if (JMeterUtils.getJMeterProperties() == null) {
            return;
        }
        // Mode Stripped never tells a listener that the test ended. Batches of one deliver alike, and do.
        if (JMeterUtils.getPropDefault("mode", "").equalsIgnoreCase("Stripped")) {
            JMeterUtils.setProperty("mode", "StrippedBatch");
            JMeterUtils.setProperty("num_sample_threshold", "1");
        }
        if (JMeterUtils.getProperty("num_sample_threshold") == null
                && JMeterUtils.getProperty("time_threshold") == null) {
            JMeterUtils.setProperty("time_threshold", "700");
        }
    }

    /** A copy of the running plan. A host that built its plan in code has none, and gets the one element. */
    public static Plan load(Listener first) {
        try {
            return new Plan(JMeter.convertSubTree(unconverted(), true));
        } catch (IOException | IllegalUserActionException | RuntimeException cause) {
            LOG.info("The plan cannot be read again, so its first AutoStop element judges the whole test: {}",
                    cause.toString());
            HashTree tree = new ListedHashTree();
            tree.add(new TestPlan()).add(first);
            return new Plan(tree);
        }
    }

    /**
     * JMeter leaves expressions literal on a controller, even those that define the plan's variables. They are
     * resolved as an engine would: with the properties given by {@code -G}, and then the controller's own.
     */
    public static Map<String, Object> describe(Plan plan) {
        JMeterContextService.getContext().setVariables(JMeterContextService.getClientSideVariables());
        Properties own = JMeterUtils.getJMeterProperties();
        Map<Object, Object> replaced = new HashMap<>();
        globalProperties().forEach((name, value) -> replaced.put(name, own.put(name, value)));
        try {
            return plan.describe(text -> Outline.repeatedly(text, each -> new CompoundVariable(each).execute()));
        } finally {
            replaced.forEach((name, value) -> own.compute(name, (same, global) -> value));
        }
    }

    /** JMeter keeps these to itself, so they are read from its command line again. */
    private static Properties globalProperties() {
        Properties global = new Properties();
        Matcher option = GLOBAL_OPTION.matcher(Hosting.commandLine());
        while (option.find()) {
            if (option.group(2) != null) {
                global.setProperty(option.group(1), option.group(2));
                continue;
            }
            try (InputStream file = new FileInputStream(option.group(1))) {
                global.load(file);
            } catch (IOException cause) {
                LOG.warn("Cannot read the global properties: {}", cause.toString());
            }
        }
        return global;
    }

    @SuppressWarnings("deprecation") // JMeter's own headless start builds its model this way
    private static HashTree unconverted() throws IOException, IllegalUserActionException {
        if (GuiPackage.getInstance() != null) {
            return GuiPackage.getInstance().getTreeModel().getTestPlan();
        }
        FileServer files = FileServer.getFileServer();
        File original = new File(files.getBaseDir(), files.getScriptName());
        HashTree tree = SaveService.loadTree(Hosting.planCopy().orElse(original));
        JMeterTreeModel model = new JMeterTreeModel(new Object());
        JMeterTreeNode root = (JMeterTreeNode) model.getRoot();
        model.addSubTree(tree, root);
        Plan.find(tree, ReplaceableController.class).forEach(controller -> controller.resolveReplacementSubTree(root));
        return tree;
    }
}
