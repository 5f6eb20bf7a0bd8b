package kg.apc.jmeter.reporters;

import java.awt.BorderLayout;
import org.apache.jmeter.testelement.TestElement;
import org.apache.jmeter.visualizers.gui.AbstractListenerGui;
import org.loadfuse.gui.Form;

/** The listener's panel, under the name that existing plans know. */
public class AutoStopGui extends AbstractListenerGui {
    private final Form form = new Form();

    public AutoStopGui() {
        setLayout(new BorderLayout());
        setBorder(makeBorder());
        add(makeTitlePanel(), BorderLayout.NORTH);
        add(form, BorderLayout.CENTER);
    }

    @Override
    public String getStaticLabel() {
        return "jp@gc - AutoStop Listener (loadfuse)";
    }

    @Override
    public String getLabelResource() {
        return getClass().getName();
    }

    @Override
    public TestElement createTestElement() {
        TestElement element = new AutoStop();
        configureTestElement(element);
        // A new element guards against something, and by a limit that no healthy run reaches.
        element.setProperty("error_rate", "50");
        element.setProperty("error_rate_length", "10");
        return element;
    }

    @Override
    public void configure(TestElement element) {
        super.configure(element);
        form.load(element);
    }

    /** Does not call the inherited method, which would drop the properties that have no field. */
    @Override
    public void modifyTestElement(TestElement element) {
        configureTestElement(element);
        form.save(element);
    }

    @Override
    public void clearGui() {
        super.clearGui();
        form.load(new AutoStop());
    }
}
