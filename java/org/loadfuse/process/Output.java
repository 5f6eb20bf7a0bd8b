package org.loadfuse.process;

import java.awt.Dimension;
import java.util.List;
import java.util.Map;
import javax.swing.JDialog;
import javax.swing.JOptionPane;
import javax.swing.JScrollPane;
import javax.swing.JTextArea;
import javax.swing.SwingUtilities;
import org.apache.jmeter.gui.GuiPackage;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The console, jmeter.log and, in the GUI, a dialog. */
public final class Output {
    /** Pipelines look for the original plugin's sentence under the original's logger. */
    private static final Logger LOG = LoggerFactory.getLogger("kg.apc.jmeter.reporters.AutoStop");

    private Output() {
    }

    public static void show(Map<String, Object> reply) {
        lines(reply, "log").forEach(LOG::info);
        lines(reply, "print").forEach(System.out::println);
        lines(reply, "errors").forEach(Output::error);
        lines(reply, "dialog").forEach(Output::dialog);
    }

    public static void error(String message) {
        LOG.error(message);
        System.err.println("loadfuse: " + message);
        dialog(message);
    }

    @SuppressWarnings("unchecked")
    private static List<String> lines(Map<String, Object> reply, String key) {
        return (List<String>) reply.getOrDefault(key, List.of());
    }

    private static void dialog(String message) {
        if (GuiPackage.getInstance() == null) {
            return;
        }
        SwingUtilities.invokeLater(() -> {
            // A text area, since a label would render HTML in a request's name.
            JTextArea text = new JTextArea(message);
            text.setEditable(false);
            text.setLineWrap(true);
            text.setWrapStyleWord(true);
            JScrollPane pane = new JScrollPane(text);
            pane.setPreferredSize(new Dimension(560, 120));
            JDialog dialog = new JOptionPane(pane, JOptionPane.WARNING_MESSAGE)
                    .createDialog(GuiPackage.getInstance().getMainFrame(), "loadfuse");
            dialog.setModal(false);
            dialog.setVisible(true);
        });
    }
}
