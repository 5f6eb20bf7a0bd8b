package org.loadfuse.gui;

import java.awt.BorderLayout;
import java.awt.Color;
import java.awt.Font;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import javax.swing.JLabel;
import javax.swing.JPanel;
import javax.swing.JScrollPane;
import javax.swing.JTextArea;
import javax.swing.text.BadLocationException;
import javax.swing.text.DefaultHighlighter;
import javax.swing.text.Element;
import javax.swing.text.JTextComponent;

/** Shows what a check found, and marks the text that an error is about. */
final class Findings extends JPanel {
    // Readable in light and dark themes.
    private static final Color GOOD = new Color(0x3A9A4A);
    private static final Color BAD = new Color(0xF0524F);
    private static final Color MARK = new Color(0x70F0524F, true);

    private final Map<String, JTextComponent> fields;
    /** Never given a user's text, which a label would render as HTML. */
    private final JLabel headline = new JLabel(" ");
    private final JTextArea details = new JTextArea(5, 20);
    private transient Runnable removeMark;

    Findings(Map<String, JTextComponent> fields) {
        super(new BorderLayout(0, 4));
        this.fields = fields;
        headline.setName("verdict");
        headline.setFont(headline.getFont().deriveFont(Font.BOLD));
        headline.setLabelFor(details);
        details.setName("findings");
        details.setEditable(false);
        details.setLineWrap(true);
        details.setWrapStyleWord(true);
        add(headline, BorderLayout.NORTH);
        add(new JScrollPane(details), BorderLayout.CENTER);
    }

    void showPending() {
        headline.setText("Checking...");
        headline.setForeground(null);
        if (removeMark != null) {
            removeMark.run();
            removeMark = null;
        }
    }

    @SuppressWarnings("unchecked")
    void show(Draft draft, Map<String, Object> reply) {
        boolean isBad = reply.containsKey("errors");
        List<String> lines = new ArrayList<>((List<String>) reply.get(isBad ? "errors" : "print"));
        Map<String, Object> place = (Map<String, Object>) reply.get("place");
        if (place != null && fields.containsKey(place.get("field"))) {
            mark(fields.get(place.get("field")), Math.max(1, (Integer) place.get("line")));
        }
        if (!draft.deferred.isEmpty()) {
            lines.add("\nResolved and checked when the test starts:");
            draft.deferred.forEach(line -> lines.add("  " + line));
        }
        if (draft.skipsConfig) {
            lines.add("\nThe config file was not read, so its rules and functions are unknown here. "
                    + "\"Check with config\" reads it, unless its path is an expression.");
        }
        headline.setText(isBad ? "Problem found" : "No problem found");
        headline.setForeground(isBad ? BAD : GOOD);
        details.setText(String.join("\n", lines));
        details.setCaretPosition(0);
    }

    private void mark(JTextComponent field, int lineNumber) {
        Element lines = field.getDocument().getDefaultRootElement();
        // Python also breaks lines at characters such as a form feed.
        Element line = lines.getElement(Math.min(lineNumber, lines.getElementCount()) - 1);
        try {
            Object mark = field.getHighlighter().addHighlight(line.getStartOffset(), line.getEndOffset() - 1,
                    new DefaultHighlighter.DefaultHighlightPainter(MARK));
            removeMark = () -> field.getHighlighter().removeHighlight(mark);
        } catch (BadLocationException impossible) {
            throw new IllegalStateException(impossible);
        }
    }
}
