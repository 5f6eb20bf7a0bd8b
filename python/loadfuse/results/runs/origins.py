"""Reads a row's engine and thread group from its thread's name."""

import re
from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from loadfuse.delivery.planned import PlannedLoad

OUTSIDE_MAIN_NAME = re.compile(r"set[ _-]?up|tear[ _-]?down", re.IGNORECASE)
# A controller puts the engine's address, as given to -R, before each thread's name.
_ADDRESS = re.compile(r"([\w.\-]+:\d{2,5}|\[[\w:.%]+\](?::\d{2,5})?|\d{1,3}(?:\.\d{1,3}){3})-")
_HOST = re.compile(r"[\w.\-]+")
_GROUP = re.compile(r"(.*) (\d{1,9})-", re.DOTALL)


def with_origins(contexts: pl.DataFrame, plan: PlannedLoad) -> pl.DataFrame:
    """Adds `engine`, `group` and the group's `number`, which is 0 where the name is not JMeter's."""
    stems = contexts["stem"].unique().to_list()
    hosts = sorted(_bare_hosts(stems, plan), key=len, reverse=True)
    table = []
    for stem in stems:
        address = _ADDRESS.match(stem)
        prefix = (
            address[1] if address else next((host for host in hosts if stem.startswith(f"{host}-")), None)
        )
        group = _GROUP.fullmatch(stem[len(prefix) + 1 :] if prefix else stem)
        table.append((stem, prefix, *((group[1], int(group[2])) if group else ("", 0))))
    schema = {"stem": pl.String, "prefix": pl.String, "group": pl.String, "number": pl.Int64}
    joined = contexts.join(pl.DataFrame(table, schema, orient="row"), on="stem", maintain_order="left")
    return joined.with_columns(engine=pl.coalesce("prefix", pl.col("host").replace("", None), "file"))


def _bare_hosts(stems: Iterable[str], plan: PlannedLoad) -> set[str]:
    """With no port, a host shows only in that others come before the same group and number."""
    names = {group.name for group in plan.groups}
    splits: dict[str, list[tuple[str, str]]] = {}
    for stem in stems:
        if (group := _GROUP.fullmatch(stem)) and not _ADDRESS.match(stem) and group[1] not in names:
            cuts = [dash.start() for dash in re.finditer("-", group[1])]
            splits[stem] = [(stem[:at], stem[at + 1 :]) for at in cuts if _HOST.fullmatch(stem[:at])]
    before = defaultdict(set)
    for host, rest in (split for own in splits.values() for split in own):
        if not OUTSIDE_MAIN_NAME.fullmatch(host):
            before[rest].add(host)
    shared = [[host for host, rest in own if len(before[rest]) > 1] for own in splits.values()]
    return {hosts[0] for hosts in shared if hosts}
