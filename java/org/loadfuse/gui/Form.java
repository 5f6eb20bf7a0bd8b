package org.loadfuse.gui;

import java.awt.Font;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import javax.swing.JButton;
import javax.swing.JLabel;
import javax.swing.JPanel;
import javax.swing.JScrollPane;
import javax.swing.JTextArea;
import javax.swing.JTextField;
import javax.swing.Timer;
import javax.swing.text.JTextComponent;
import net.miginfocom.swing.MigLayout;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jorphan.gui.JFactory;
import org.loadfuse.capture.Listener;

/** A field for each property, holding its text as it stands. Python checks them once typing pauses. */
public final class Form extends JPanel {
    private static final int PAUSE_MS = 400;
    private static final String FULL_WIDTH = "span, growx, wmin 0";

    private final Map<String, JTextComponent> fields = new LinkedHashMap<>();
    private final Map<String, String> titles = new HashMap<>(Map.of("", "criteria"));
    private final Findings findings = new Findings(fields);
    private final transient RuleCheck ruleCheck = new RuleCheck();
    private final Timer pause = new Timer(PAUSE_MS, event -> check(false));
    /** Its properties that have no field are checked too. */
    private transient TestElement loaded = new Listener();

    public Form() {
        super(new MigLayout("fillx, wrap 4, insets 0, gapy 3", "[][grow, fill, sg path][][grow, fill, sg path]"));
        pause.setRepeats(false);

        addHeading("Stop the test when", "(a limit that is blank or 0 is off)");
        Criterion.ALL.forEach(this::addCriterion);

        addHeading("Extra rules", "(one a line, like \"p95(response_time_ms) > 800ms for 10s, stop\")");
        JTextArea rules = JFactory.tabMovesFocus(new JTextArea(4, 20));
        add(new JScrollPane(register(Draft.RULES, "Extra rules", rules)), FULL_WIDTH + ", hmin pref");

        addHeading("Files", "(relative paths start at the plan's folder)");
        addPath(Draft.CONFIG, "Config", "span, split 2, growx");
        JButton checkConfig = new JButton("Check with config");
        checkConfig.setToolTipText("Reads the config file, and runs the Python files that it names");
        checkConfig.addActionListener(event -> check(true));
        add(checkConfig, "growx 0, wrap");
        addPath("loadfuse.html", "HTML report", "");
        addPath("loadfuse.markdown", "Markdown report", "");
        addPath("loadfuse.junit", "JUnit report", "");
        addPath("loadfuse.json", "JSON result", "");

        add(findings, FULL_WIDTH + ", gaptop 10, growy, pushy, hmin pref");
    }

    public void load(TestElement element) {
        loaded = element;
        fields.forEach((property, field) -> {
            String text = element.getPropertyAsString(property);
            // JMeter loads the element again as it saves, which must not move the caret.
            if (!field.getText().equals(text)) {
                field.setText(text);
                field.setCaretPosition(0);
            }
        });
        checkSoon();
    }

    /** Writes only what differs, so that other properties keep their type, or stay absent. */
    public void save(TestElement element) {
        fields.forEach((property, field) -> {
            if (!field.getText().equals(element.getPropertyAsString(property))) {
                element.setProperty(property, field.getText());
            }
        });
    }

    @Override
    public void addNotify() {
        super.addNotify();
        checkSoon();
    }

    private void checkSoon() {
        ruleCheck.cancel();
        findings.showPending();
        pause.restart();
    }

    private void check(boolean mayReadConfig) {
        pause.stop();
        // JMeter also fills panels that it does not show, as when it opens a plan. Those start no process.
        if (isShowing()) {
            TestElement copy = (TestElement) loaded.clone();
            save(copy);
            Draft draft = new Draft(copy, titles, mayReadConfig);
            findings.showPending();
            ruleCheck.ask(draft, reply -> findings.show(draft, reply));
        }
    }

    private void addHeading(String title, String hint) {
        JLabel heading = new JLabel(title);
        heading.setFont(heading.getFont().deriveFont(Font.BOLD));
        add(heading, "span, split 2, gaptop 10");
        add(new JLabel(hint), "wmin 0, wrap");
    }

    private void addCriterion(Criterion criterion) {
        JPanel sentence = new JPanel(new MigLayout("insets 0"));
        String[] words = criterion.sentence.split(Criterion.GAP);
        for (int gap = 0; gap < criterion.properties.size(); gap++) {
            JTextComponent field = register(criterion.properties.get(gap), criterion.title, new JTextField());
            field.getAccessibleContext().setAccessibleDescription(words[gap] + "blank" + words[gap + 1]);
            sentence.add(new JLabel(words[gap].strip()));
            // As wide as its text, which may be an expression.
            sentence.add(field, "wmin 64, wmax 260");
        }
        sentence.add(new JLabel(words[words.length - 1].strip()));
        add(sentence, "span, gapleft 16");
    }

    private void addPath(String property, String title, String constraints) {
        add(new JLabel(title));
        add(register(property, title, new JTextField(10)), constraints);
    }

    private JTextComponent register(String property, String title, JTextComponent field) {
        fields.put(property, field);
        titles.put(property, title);
        field.setName(property);
        field.getAccessibleContext().setAccessibleName(title);
        // A one-line field would turn the line breaks of a scripted expression into spaces.
        field.getDocument().putProperty("filterNewlines", false);
        field.getDocument().addUndoableEditListener(edit -> {
            revalidate();
            checkSoon();
        });
        return field;
    }
}
