"""Config files: Azure Load Testing's YAML, plus the keys `rules`, `functions` and `settings`."""

import re
from collections.abc import Callable, Collection
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from loadfuse.config.settings import Config, Given
from loadfuse.errors import InputError, Place
from loadfuse.rules.azure import DEFAULT_ERROR_PCT, DEFAULT_WINDOW_S, MOST_CRITERIA, error_stop, user_stop
from loadfuse.rules.model import METRICS, Rule, UnanswerableRule
from loadfuse.rules.quantities import duration_s, number
from loadfuse.rules.syntax import CRITERION, parse_rule
from loadfuse.series.functions import function_series
from loadfuse.wording import quoted

LARGEST_CONFIG_BYTES = 256 * 1024
DEEPEST_NESTING = 30
MOST_ALIASES = 1000

_OUR_KEYS = ("failureCriteria", "autoStop", "rules", "functions", "settings")
_OTHER_AZURE_KEYS = """version testId testName displayName description testPlan testType engineInstances
    configurationFiles zipArtifacts splitAllCSVs properties env secrets certificates subnetId publicIPDisabled
    keyVaultReferenceIdentity keyVaultReferenceIdentityType regionalLoadTestConfig referenceIdentities
    appComponents""".split()  # noqa: SIM905
_MISPLACED_KEY = re.compile(
    r"\b(failureCriteria|autoStop|clientMetrics|serverMetrics|errorPercentage|timeWindow|maximumVirtualUsersPerEngine):",
    re.IGNORECASE,
)
_OTHER_TOOLS = {
    **dict.fromkeys(("criteria", "criterias"), "Taurus"),
    "thresholds": "k6",
    "ensure": "Artillery",
    "assertions": "Gatling",
}
_OTHER_TOOLS_KEY = re.compile(rf"\b({'|'.join(_OTHER_TOOLS)})[\"']?:", re.IGNORECASE)

Value = TypeVar("Value")


def read_config(path: Path) -> Config:
    return _ConfigFile(path).read()


class _ConfigFile:
    """Walks YAML nodes rather than loaded values: they know their lines, and other keys stay unread."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._config = Config()

    def read(self) -> Config:
        entries = self._entries(self._compose(), "a config")
        wanted = {key.lower() for key in _OUR_KEYS}
        for name, (key, value) in entries.items():
            if name not in wanted:
                self._check_other_key(key, value)
        # Functions go first, as rules may name them; rules keep the file's order.
        for name, (_, value) in sorted(entries.items(), key=lambda entry: entry[0] != "functions"):
            if name == "functions":
                self._read_functions(value)
            elif name == "failurecriteria":
                self._read_failure_criteria(value)
            elif name == "rules":
                self._config.rules += self._rules(value)
            elif name == "autostop":
                self._config.auto_stop = self._auto_stop(value)
            elif name == "settings":
                self._config.settings = self._texts(value, "settings")
                if "config" in self._config.settings:
                    raise self._error(value, "a config cannot name another. Join the two")
        return self._config

    def _compose(self) -> Node:
        try:
            with self._path.open("rb") as file:
                content = file.read(LARGEST_CONFIG_BYTES + 1)
            if len(content) > LARGEST_CONFIG_BYTES:
                most_kb = LARGEST_CONFIG_BYTES // 1024
                raise InputError(f"{self._path}: a config may hold at most {most_kb} kB.")
            self._check_limits(content)
            root: Node | None = yaml.compose(content, yaml.SafeLoader)
        except OSError as problem:
            raise InputError(f"{self._path}: cannot read the config: {problem.strerror}.") from None
        except yaml.MarkedYAMLError as problem:
            line = problem.problem_mark.line + 1 if problem.problem_mark else 1
            raise InputError(
                f"{self._path}:{line}: not valid YAML: {problem.problem}. Indent with spaces, and put a rule "
                'in quotes if its label holds ": ", " #" or begins with a symbol.'
            ) from None
        except yaml.YAMLError:
            raise InputError(f"{self._path}: this is not text in UTF-8. Save the config as UTF-8.") from None
        if root is None:
            raise InputError(f"{self._path}: the config is empty. Add failureCriteria or rules to it.")
        return root

    def _check_limits(self, content: bytes) -> None:
        depth = aliases = 0
        for event in yaml.parse(content, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            aliases += isinstance(event, yaml.AliasEvent)
            if (depth > DEEPEST_NESTING or aliases > MOST_ALIASES) and event.start_mark:
                raise InputError(
                    f"{self._path}:{event.start_mark.line + 1}: a config may nest {DEEPEST_NESTING} levels "
                    f"deep and use {MOST_ALIASES:,} aliases. Write it flatter."
                )

    def _place(self, node: Node) -> Place:
        return Place(f"{self._path}:{node.start_mark.line + 1}")

    def _error(self, node: Node, problem: str) -> InputError:
        return InputError(f"{problem}.", self._place(node))

    def _entries(self, node: Node, what: str, allowed: Collection[str] = ()) -> dict[str, tuple[Node, Node]]:
        """A mapping's keys and values, by the key in lower case."""
        if _is_blank(node):
            return {}
        if not isinstance(node, MappingNode):
            raise self._error(node, f'{what} must consist of "key: value" lines')
        entries: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            name = self._text(key, "a key").lower()
            if name in entries:
                raise self._error(key, f"{quoted(key.value)} appears twice. Join the two")
            if allowed and name not in map(str.lower, allowed):
                raise self._error(key, f"{what} takes only {', '.join(allowed)}, not {quoted(key.value)}")
            entries[name] = key, value
        return entries

    def _items(self, node: Node) -> list[Node]:
        return [] if _is_blank(node) else list(node.value) if isinstance(node, SequenceNode) else [node]

    def _text(self, node: Node, what: str) -> str:
        if not isinstance(node, ScalarNode):
            raise self._error(node, f"{what} must be a single value, not a list or mapping")
        return str(node.value).strip()

    def _texts(self, node: Node, what: str) -> dict[str, Given]:
        entries = self._entries(node, what).items()
        filled = [(name, key, value) for name, (key, value) in entries if not _is_blank(value)]
        folder = self._path.parent
        return {name: Given(self._text(value, name), self._place(key), folder) for name, key, value in filled}

    def _check_other_key(self, key: Node, value: Node) -> None:
        name, ours = key.value.lower(), {known.lower(): known for known in _OUR_KEYS}
        is_azures = name in map(str.lower, _OTHER_AZURE_KEYS)
        if not is_azures and (near := get_close_matches(name, ours, 1, cutoff=0.7)):
            raise self._error(key, f'unknown key {quoted(key.value)}. The nearest is "{ours[near[0]]}"')
        written = (value.start_mark.buffer or "")[value.start_mark.pointer : value.end_mark.pointer]
        written = re.sub(r"(?m)(^|\s)#.*", "", written)
        listed = re.findall(r"(?m)^\s*- .*", written) if is_azures else [written]
        if not is_azures and (foreign := _OTHER_TOOLS_KEY.search(f"{key.value}: {written}")):
            tool = _OTHER_TOOLS[foreign[1].lower()]
            fault = f"what is under {quoted(foreign[1])} would be ignored: these look like {tool}'s criteria"
            example = '"percentage(error) > 5" or "search: avg(response_time_ms) > 150ms for 10s, stop"'
            raise self._error(key, f"{fault}. Write them under a top-level rules, like {example}")
        holds_rules = _MISPLACED_KEY.search(f"{key.value}: {written}") or any(map(CRITERION.search, listed))
        if holds_rules and not written.startswith("&"):  # an anchor is used through its aliases
            way_out = "Put it under a top-level failureCriteria, autoStop or rules"
            raise self._error(key, f"what is under {quoted(key.value)} would be ignored. {way_out}")
        if not is_azures:
            self._config.notes.append(f"{self._place(key)}: the unknown key {quoted(key.value)} is ignored.")

    def _read_functions(self, node: Node) -> None:
        functions = self._texts(node, "functions")
        for name, (_, place, _) in functions.items():
            if name in METRICS or not name.isidentifier():
                raise InputError(f"{quoted(name)} cannot name a function. Choose a new plain word.", place)
        self._config.series += function_series(functions)

    def _read_failure_criteria(self, node: Node) -> None:
        criteria: list[Rule | UnanswerableRule] = []
        if isinstance(node, MappingNode):
            sections = self._entries(node, "failureCriteria", ("clientMetrics", "serverMetrics"))
            for name, (_, section) in sections.items():
                if name == "clientmetrics":
                    criteria += self._rules(section)
                else:
                    criteria += map(self._server_metric, self._items(section))
        else:
            criteria += self._rules(node)
        if len(criteria) > MOST_CRITERIA:
            difference = f"All are judged; Azure would refuse more than {MOST_CRITERIA}."
            self._config.notes.append(f"{self._path} has {len(criteria)} criteria. {difference}")
        self._config.rules += criteria

    def _rules(self, node: Node) -> list[Rule]:
        written: list[tuple[Node, str]] = []
        for item in self._items(node):
            if isinstance(item, MappingNode):
                for key, value in item.value:
                    written.append((key, f"{self._text(key, 'a label')}: {self._text(value, 'a criterion')}"))
            elif not _is_blank(item):
                text = self._text(item, "a criterion")
                is_block = isinstance(item, ScalarNode) and item.style == "|"
                lines = text.split("\n") if is_block else [text]
                written += [(item, line) for line in lines if line.strip()]
        return [parse_rule(text, self._place(at), self._config.metrics) for at, text in written]

    def _server_metric(self, node: Node) -> UnanswerableRule:
        values = {name: given.text for name, given in self._texts(node, "a server metric").items()}
        parts = [values.get(name, "") for name in ("aggregation", "metricname", "condition", "value")]
        return UnanswerableRule(" ".join(filter(None, parts)), "server metrics come from Azure Monitor")

    def _auto_stop(self, node: Node) -> list[Rule]:
        if isinstance(node, ScalarNode) and not _is_blank(node):
            if node.value.lower() != "disable":
                allowed = 'autoStop is "disable" or has errorPercentage and timeWindow'
                raise self._error(node, f"{allowed}, not {quoted(node.value)}")
            return []
        keys = ("errorPercentage", "timeWindow", "maximumVirtualUsersPerEngine")
        entries = self._entries(node, "autoStop", keys)

        def read(
            name: str, parse: Callable[[str], Value], valid: Callable[[Value], bool], want: str
        ) -> Value | None:
            if name not in entries:
                return None
            key, value = entries[name]
            try:
                parsed = parse(self._text(value, key.value).removesuffix("%"))
            except ValueError as problem:
                raise self._error(value, f"{key.value}: {problem}") from None
            if not valid(parsed):
                raise self._error(value, f"{key.value} must be {want}, not {quoted(value.value)}")
            return parsed

        error_pct = read("errorpercentage", number, lambda value: value <= 100, "from 0 to 100")
        window_s = read("timewindow", duration_s, lambda value: value > 0, "at least 1 second")
        users = read("maximumvirtualusersperengine", number, lambda value: value >= 1, "at least 1")
        error_pct = DEFAULT_ERROR_PCT if error_pct is None else error_pct
        errors = error_stop(error_pct, window_s or DEFAULT_WINDOW_S)
        return [errors, user_stop(users)] if users else [errors]


def _is_blank(node: Node) -> bool:
    return node.tag.endswith(":null")
