"""Reads a JMeter plan's outline and AutoStop elements, and adds one. Needs only the standard library."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from xml.parsers import expat

from loadfuse.errors import InputError
from loadfuse.jmeter.outline import Outline
from loadfuse.jmeter.variables import resolve
from loadfuse.jmeter.xml_text import DECLARATION, without_forbidden_references
from loadfuse.wording import printable

AUTOSTOP = "kg.apc.jmeter.reporters.AutoStop"
MAX_DEPTH = 2_000
MAX_OUTLINE_DEPTH = 150
MAX_OUTLINE_ELEMENTS = 500_000
_SCALARS = ("stringProp", "boolProp", "intProp", "longProp")
_NAMED_BY_CHILD = ("doubleProp", "floatProp", "FloatProperty")
# Plugins take these JMeter properties in place of their tables.
_REPLACED_TABLES = {"ultimatethreadgroupdata": "threads_schedule", "load_profile": "load_profile"}
_NOT_A_PLAN = "Give the .jmx file that JMeter saved."


@dataclass(frozen=True)
class PlanElement:
    name: str
    properties: dict[str, str]
    sees_whole_test: bool  # it sits directly under the plan, or under its only thread group


def read_elements(path: Path, jmeter_properties: Mapping[str, str]) -> list[PlanElement]:
    """The enabled AutoStop elements in tree order. A `${...}` that only JMeter can resolve stays as it is."""
    plan, tree = _load(path)
    elements = list(_enabled_elements(plan, tree))
    groups = [element for element, _ in elements if element.tag.endswith("ThreadGroup")]
    with _resolving(path, plan, tree, jmeter_properties) as resolved:
        return [
            PlanElement(element.title, resolved(element.properties()), parent is plan or groups == [parent])
            for element, parent in elements
            if element.tag == AUTOSTOP
        ]


def read_outline(path: Path, jmeter_properties: Mapping[str, str]) -> Outline:
    plan, tree = _load(path)
    places = count()

    def outline(element: _Node, children: _Node, depth: int) -> Outline:
        if depth > MAX_OUTLINE_DEPTH or next(places) > MAX_OUTLINE_ELEMENTS:
            limits = (
                f"nests more than {MAX_OUTLINE_DEPTH} deep or has more than {MAX_OUTLINE_ELEMENTS:,} elements"
            )
            raise InputError(f"with its modules the plan {limits}. Check for one that holds itself.")
        written = element.properties() | element.tables()
        for table, replacing in _REPLACED_TABLES.items():
            if table in written and (text := jmeter_properties.get(replacing)):
                written[table] = text
        for loop in element.named("ThreadGroup.main_controller"):
            written |= loop.properties()
        target: _Node | None = children
        if element.tag == "ModuleController":
            target = _module_target(element, tree)
        elif element.tag == "IncludeController" and (name := written.get("IncludeController.includepath")):
            target = _included(
                Path(jmeter_properties.get("includecontroller.prefix", "") + name.strip()), path
            )
        branches = [branch for branch in (target or children).branches() if branch[0].enabled]
        inside = [outline(*branch, depth + 1) for branch in branches]
        name = resolved({"": element.title})[""]
        kind = element.tag.rpartition(".")[2]
        return Outline(kind, name, resolved(written), inside, target is None, "${" not in element.title)

    with _resolving(path, plan, tree, jmeter_properties) as resolved:
        return outline(plan, tree, 0)


def _module_target(module: "_Node", tree: "_Node") -> "_Node | None":
    """A tree that holds the target, or its children if it is a fragment or a thread group."""
    names = [
        "".join(step.text) for path in module.named("ModuleController.node_path") for step in path.children
    ]
    found = None
    for name in names[2:]:  # the first two are the root and the plan
        if not (found := next((branch for branch in tree.branches() if branch[0].title == name), None)):
            return None
        tree = found[1]
    if not found or found[0].tag.endswith(("TestFragmentController", "ThreadGroup")):
        return tree if found else _Node("hashTree", {})
    return _Node("hashTree", {}, [replace(found[0], attributes={"testname": found[0].title}), tree])


def _included(name: Path, plan: Path) -> "_Node | None":
    """The children of its first Test Fragment."""
    path = name if name.exists() else plan.parent / name
    try:
        top = _parse(path.read_bytes(), printable(str(path)))
    except OSError:
        return None
    waiting = [branch for tree in top.children for branch in tree.branches()]
    waiting += [
        branch for element, tree in waiting if element.tag == "TestPlan" for branch in tree.branches()
    ]
    return next((tree for element, tree in waiting if element.tag == "TestFragmentController"), None)


@contextmanager
def _resolving(
    path: Path, plan: "_Node", tree: "_Node", jmeter_properties: Mapping[str, str]
) -> Iterator[Callable[[dict[str, str]], dict[str, str]]]:
    variables: dict[str, str] = {}
    definers = plan.named("TestPlan.user_defined_variables")
    definers += [element for element, _ in _enabled_elements(plan, tree) if element.tag == "Arguments"]
    try:
        for definer in definers:
            variables |= _defined(definer, variables, jmeter_properties)
        yield lambda written: {
            name: resolve(text, variables, jmeter_properties) for name, text in written.items()
        }
    except InputError as error:
        raise InputError(f"{printable(str(path))}: {error}") from None


def has_plan_level_element(path: Path) -> bool:
    plan, tree = _load(path)
    return plan.enabled and any(child.tag == AUTOSTOP and child.enabled for child in tree.children)


def with_plan_level_element(plan: bytes, element_xml: bytes) -> bytes:
    """Adds the element as the test plan's last child, so that every variable is defined before it."""
    _, tree = _test_plan(plan, "The plan")
    addition = element_xml + b"<hashTree/>"
    if plan.endswith(b"/>", 0, tree.end) and not tree.children:
        return plan[: tree.end - 2] + b">" + addition + b"</hashTree>" + plan[tree.end :]
    return plan[: tree.end] + addition + plan[tree.end :]


@dataclass(eq=False)
class _Node:
    tag: str
    attributes: dict[str, str]
    children: "list[_Node]" = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    end: int = 0  # the offset of the closing tag, or just past an empty-element tag

    @property
    def title(self) -> str:
        return self.attributes.get("testname", "")

    @property
    def enabled(self) -> bool:
        return self.attributes.get("enabled", "true").lower() == "true"

    def named(self, name: str) -> "list[_Node]":
        return [child for child in self.children if child.attributes.get("name") == name]

    def properties(self) -> dict[str, str]:
        found = {}
        for child in self.children:
            if child.tag in _SCALARS:
                found[child.attributes.get("name", "")] = "".join(child.text)
            elif child.tag in _NAMED_BY_CHILD:
                parts = {part.tag: "".join(part.text) for part in child.children}
                found[parts.get("name", "")] = parts.get("value", "")
        return found

    def tables(self) -> dict[str, str]:
        return {
            table.attributes.get("name", ""): "\n".join(
                "\t".join("".join(cell.text) for cell in row.children) for row in table.children
            )
            for table in self.children
            if table.tag == "collectionProp" and all(row.tag == table.tag for row in table.children)
        }

    def branches(self) -> "list[tuple[_Node, _Node]]":
        """A hashTree's elements, each with the hashTree after it, which holds its children."""
        empty = _Node("hashTree", {})
        return [
            (element, after if after.tag == "hashTree" else empty)
            for element, after in zip(self.children, [*self.children[1:], empty], strict=False)
            if element.tag != "hashTree"
        ]


def _load(path: Path) -> tuple[_Node, _Node]:
    name = printable(str(path))
    try:
        return _test_plan(path.read_bytes(), name)
    except OSError as error:
        raise InputError(f"{name}: cannot read this plan: {error.strerror}.") from None


def _test_plan(xml: bytes, name: str) -> tuple[_Node, _Node]:
    """The TestPlan element, and the hashTree of its children."""
    root = _parse(xml, name)
    for top in root.children:
        for element, tree in top.branches():
            if element.tag == "TestPlan" and tree.end:
                return element, tree
    raise InputError(f"{name}: there is no Test Plan in this file. {_NOT_A_PLAN}")


def _parse(xml: bytes, name: str) -> _Node:
    parser = expat.ParserCreate()
    open_nodes = [_Node("", {})]

    def refusal(cause: str) -> InputError:
        return InputError(f"{name}:{parser.CurrentLineNumber}: {cause}. {_NOT_A_PLAN}")

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(open_nodes) > MAX_DEPTH:
            raise refusal(f"elements nest more than {MAX_DEPTH:,} deep")
        node = _Node(tag, attributes)
        open_nodes[-1].children.append(node)
        open_nodes.append(node)

    def end(_: str) -> None:
        open_nodes.pop().end = parser.CurrentByteIndex

    def entity(*_: object) -> None:
        raise refusal("the XML declares an entity, and entities are not read")

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = lambda text: open_nodes[-1].text.append(text)
    parser.EntityDeclHandler = entity
    try:
        parser.Parse(_tolerated(xml), True)
    except expat.ExpatError as error:
        # JMeter stops reading at the root's closing tag.
        if len(open_nodes) > 1 or not open_nodes[0].children:
            raise refusal(f"the XML is malformed: {expat.ErrorString(error.code)}") from None
    return open_nodes[0].children[0]


def _tolerated(xml: bytes) -> bytes:
    """JMeter reads any plan as UTF-8, and lets bad bytes and control characters by. Offsets do not change."""
    xml = xml.decode(errors="surrogateescape").encode(errors="replace")
    xml = DECLARATION.sub(lambda declaration: b" " * len(declaration[0]), xml, count=1)
    controls = bytes(set(range(32)) - set(b"\t\n\r"))
    return without_forbidden_references(xml).translate(bytes.maketrans(controls, b"?" * len(controls)))


def _enabled_elements(plan: _Node, tree: _Node) -> Iterator[tuple[_Node, _Node]]:
    """In tree order, each with its parent."""
    waiting = [(plan, tree, plan)]
    while waiting:
        element, children, parent = waiting.pop()
        if element.enabled:
            yield element, parent
            waiting += [(child, below, element) for child, below in reversed(children.branches())]


def _defined(
    arguments: _Node, variables: dict[str, str], jmeter_properties: Mapping[str, str]
) -> dict[str, str]:
    defined: dict[str, str] = {}
    for collection in arguments.named("Arguments.arguments"):
        for argument in map(_Node.properties, collection.children):
            value = resolve(argument.get("Argument.value", ""), variables | defined, jmeter_properties)
            defined.setdefault(argument.get("Argument.name", ""), value)
    return defined
