import java.awt.Component;
import java.awt.Container;
import java.awt.Window;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.Socket;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.concurrent.FutureTask;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.swing.AbstractButton;
import javax.swing.JDialog;
import javax.swing.JLabel;
import javax.swing.JMenu;
import javax.swing.JTree;
import javax.swing.SwingUtilities;
import javax.swing.text.JTextComponent;
import javax.swing.tree.DefaultMutableTreeNode;
import org.apache.jmeter.NewDriver;

/** Starts JMeter's GUI, and works its Swing components as the test at the other end of a socket says. */
public final class Driver {
    private Driver() {
    }

    public static void main(String[] arguments) throws Exception {
        try (Socket test = new Socket("127.0.0.1", Integer.getInteger("driver.port"))) {
            NewDriver.main(arguments);
            var commands = new BufferedReader(new InputStreamReader(test.getInputStream(), StandardCharsets.UTF_8));
            var replies = new PrintStream(test.getOutputStream(), true, StandardCharsets.UTF_8);
            for (String line = commands.readLine(); line != null; line = commands.readLine()) {
                String[] words = Arrays.stream(line.split(" ", -1))
                        .map(word -> URLDecoder.decode(word, StandardCharsets.UTF_8)).toArray(String[]::new);
                FutureTask<String> reply = new FutureTask<>(() -> perform(words));
                SwingUtilities.invokeLater(reply);
                replies.println(URLEncoder.encode(reply.get(), StandardCharsets.UTF_8));
            }
        }
    }

    /** An empty reply means that there is no such thing on the screen yet. */
    private static String perform(String[] words) {
        switch (words[0]) {
            case "select":
                return all(JTree.class).filter(Component::isShowing).anyMatch(tree -> select(tree, words[1]))
                        ? "done" : "";
            case "click":
                return all(AbstractButton.class).filter(button -> words[1].equals(button.getText()))
                        .filter(Component::isEnabled).findFirst().map(Driver::click).orElse("");
            case "type":
                named(JTextComponent.class, words[1]).findFirst().orElseThrow().setText(words[2]);
                return "done";
            case "text":
                return joined(Stream.concat(named(JLabel.class, words[1]).map(JLabel::getText),
                        named(JTextComponent.class, words[1]).map(JTextComponent::getText)));
            case "marked":
                return joined(all(JTextComponent.class).filter(Component::isShowing).flatMap(Driver::marked));
            case "rendered":
                return joined(all(JLabel.class).filter(label -> label.getClientProperty("html") != null)
                        .map(JLabel::getText));
            case "dismiss":
                return joined(all(JDialog.class).filter(Component::isShowing).map(Driver::dismiss));
            case "property":
                return System.getProperty(words[1], "");
            default:
                throw new IllegalArgumentException(words[0]);
        }
    }

    private static boolean select(JTree tree, String name) {
        return IntStream.range(0, tree.getRowCount()).mapToObj(tree::getPathForRow)
                .filter(path -> name.equals(nameOf((DefaultMutableTreeNode) path.getLastPathComponent())))
                .peek(tree::setSelectionPath).findFirst().isPresent();
    }

    /** JMeter's classes are in a loader of their own. */
    private static Object nameOf(DefaultMutableTreeNode node) {
        try {
            return node.getClass().getMethod("getName").invoke(node);
        } catch (ReflectiveOperationException cause) {
            throw new IllegalStateException(cause);
        }
    }

    private static String click(AbstractButton button) {
        button.doClick(0);
        return "done";
    }

    private static Stream<String> marked(JTextComponent field) {
        return Arrays.stream(field.getHighlighter().getHighlights())
                .map(mark -> field.getText().substring(mark.getStartOffset(), mark.getEndOffset()))
                .filter(text -> !text.isEmpty()).map(text -> field.getName() + "=" + text);
    }

    private static String dismiss(JDialog dialog) {
        String text = joined(within(dialog).filter(JTextComponent.class::isInstance)
                .map(each -> ((JTextComponent) each).getText()));
        dialog.dispose();
        return dialog.getTitle() + ": " + text;
    }

    private static <T extends Component> Stream<T> named(Class<T> kind, String name) {
        return all(kind).filter(each -> each.isShowing() && name.equals(each.getName()));
    }

    private static <T extends Component> Stream<T> all(Class<T> kind) {
        return Arrays.stream(Window.getWindows()).flatMap(Driver::within).filter(kind::isInstance).map(kind::cast);
    }

    private static Stream<Component> within(Component parent) {
        Component[] children = parent instanceof JMenu ? ((JMenu) parent).getMenuComponents()
                : ((Container) parent).getComponents();
        return Stream.concat(Stream.of(parent), Arrays.stream(children).flatMap(Driver::within));
    }

    private static String joined(Stream<String> lines) {
        return lines.collect(Collectors.joining("\n"));
    }
}
