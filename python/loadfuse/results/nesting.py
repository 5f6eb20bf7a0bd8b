"""Works out what a CSV leaves unmarked: sub-results, transactions' children, and parents cut short."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from loadfuse.model.batch import COLUMNS, Bools, Ints
from loadfuse.model.dimensions import ALL_FLAGS, NESTED, TRANSACTION, UNMEASURED
from loadfuse.results.columns import ANONYMOUS, BLANK, FROM_XML, SLACK_MS, Columns, taken, thread_keys
from loadfuse.results.cut_parents import CutParents
from loadfuse.results.numbering import Numbering
from loadfuse.results.spool import Spool

_MAX_NUMBERS = 11  # JMeter writes sub-results down to this depth
_NUMBER = r"-(?:0|[1-9][0-9]*)$"
_URL = r"^(?:https?|file):/"
_FINAL = (*COLUMNS, "flags")
_STORED = (*_FINAL, "thread", "position")


class Nesting:
    """`contexts` are the names by id, and `transactions` the contexts of rows that say they are one."""

    def __init__(self, contexts: pl.DataFrame, transactions: Ints, *, mark_children: bool) -> None:
        numbering = Numbering()
        self._label = numbering.ids(label=contexts["label"])
        self._engine = Numbering().ids(engine=contexts["engine"])
        self.labels = labels = numbering.names["label"]
        self._is_transaction = np.isin(np.arange(len(labels)), self._label[transactions])
        self._mark_children = mark_children
        self._is_url = labels.str.contains(_URL).to_numpy()
        self._is_uncoded = (contexts["code"] == "").to_numpy()
        self._is_first = labels.str.ends_with("-0").to_numpy()
        self._stems = list(_stems(labels))
        self.sub_results = 0
        self.cut_parents = CutParents()

    @property
    def has_work(self) -> bool:
        has_children = self._mark_children and self._is_transaction.any()
        return bool(self._stems or has_children or self._is_url.any())

    def resolved(self, spool: Spool) -> Iterator[Columns]:
        """The rows without sub-results, and with their final flags.

        A parent ends last, so the slices are visited backwards, carrying along the rows still in progress.
        """
        edges = spool.edges()
        at_edge, second_before = spool.locate(edges), spool.locate(edges - 1)
        in_progress: Columns = {}
        for index in reversed(range(len(edges) - 1)):
            rows = spool.read(second_before[index], at_edge[index + 1], _STORED)
            if in_progress:
                rows = {name: np.concatenate([rows[name], in_progress[name]]) for name in _STORED}
            rows |= {"label": self._label[rows["context"]], "engine": self._engine[rows["context"]]}
            flags, sub_result = self._classify(rows)
            low_ms, high_ms = edges[index : index + 2] * 1000
            is_later = rows["end_ms"] >= low_ms
            is_own = is_later & (rows["end_ms"] < high_ms)
            in_progress = taken(rows, is_later & (rows["start_ms"] < low_ms + SLACK_MS))
            self.sub_results += int(np.count_nonzero(is_own & sub_result))
            rows["flags"], is_kept = flags, is_own & ~sub_result
            is_cut = is_kept & (flags & (TRANSACTION | BLANK) == TRANSACTION | BLANK)
            # A request that seems to end just after its parent must not be seen before it.
            from_ms = low_ms + SLACK_MS if index else low_ms
            is_due = (rows["end_ms"] >= from_ms) & (rows["end_ms"] < high_ms + SLACK_MS)
            self.cut_parents.add(rows, is_cut, is_due & ~sub_result & (flags & TRANSACTION == 0))
            yield taken(_for_batches(rows), is_kept & ~is_cut)
        if timed := self.cut_parents.timed():
            yield _for_batches(timed)

    def _classify(self, rows: Columns) -> tuple[Ints, Bools]:
        flags = rows["flags"]
        from_csv = flags & FROM_XML == 0
        transaction = flags & TRANSACTION != 0
        blank = (flags & BLANK != 0) & ~transaction
        # A parent cut short before its first sampler has nothing at all, and may touch the last one's end.
        empty = (flags & BLANK != 0) & self._is_uncoded[rows["context"]] & (rows["elapsed_ms"] == 0)
        thread = thread_keys(rows)
        has_thread = from_csv & (rows["thread"] != 0)
        if (suspect := blank & self._is_transaction[rows["label"]]).any():
            # Unless it is a sampler with the name of the transaction around it.
            namesakes = _Spans(rows, thread ^ _spread(rows["label"]), transaction)
            transaction |= suspect & ~namesakes.around(suspect & ~empty)
        sub_result = self._numbered(rows, from_csv & ~transaction)
        is_url = self._is_url[rows["label"]]
        request = has_thread & ~transaction & ~sub_result
        if (request & blank).any():
            transaction |= _cut_by_their_look(rows, thread, request & blank, request & ~blank)
        if (request & is_url).any():
            sub_result |= _named_by_url(rows, thread, request & ~transaction, is_url)
        flags = flags | transaction * TRANSACTION | (transaction & empty) * UNMEASURED
        if self._mark_children and transaction.any():
            among = has_thread & ~sub_result
            nested = _after_parent(rows, thread, transaction, among)
            if (empty := empty & transaction).any():  # whatever holds one was cut short too
                nested &= ~empty | _after_parent(rows, thread, transaction & blank, among)
            flags |= nested * NESTED
        return flags, sub_result

    def _numbered(self, rows: Columns, request: Bools) -> Bools:
        """Rows named `label-N` or `label-N-M`, within a request named `label` of the same thread."""
        label = rows["label"]
        found = np.zeros(len(label), bool)
        # Below the first level JMeter fills in no thread count, and often another thread's name.
        anonymous = rows["flags"] & ANONYMOUS != 0
        for stems in self._stems:
            stem = stems[label]
            child = request & (stem >= 0) & ~found
            parent = request & np.isin(label, stems[stems >= 0])
            if (child & anonymous).any():
                found |= _Spans(rows, label, parent).around(child & anonymous, stem, SLACK_MS)
                child &= ~found
            parents = _Spans(rows, rows["thread"] ^ _spread(label), parent)
            key = rows["thread"] ^ _spread(stem)
            sure = parents.overlapping(child, key)
            # A quick row at a request's very edge may be the next sampler. It is not if that request's
            # rows are numbered from 0, and those named -0 are nearly always inside.
            first = child & self._is_first[label]
            inside = sure | parents.around(first & ~sure, key)
            is_numbered = np.isin(stem, stem[sure]) & _nearly_always(inside, stem, first)
            found |= sure | parents.around(child & ~sure & is_numbered, key, SLACK_MS)
        return found


def _for_batches(rows: Columns) -> Columns:
    return {name: rows[name] for name in _FINAL} | {"flags": rows["flags"] & ALL_FLAGS}


class _Spans:
    """The time spans of some rows, by key, to look up whether one of them surrounds another row."""

    def __init__(self, rows: Columns, key: Ints, among: Bools) -> None:
        self._start, self._end, self._key = rows["start_ms"], rows["end_ms"], key
        spans = pl.DataFrame({"key": key[among], "start": self._start[among], "end": self._end[among]})
        self._spans = spans.sort("start").with_columns(pl.col("end").cum_max().over("key"))

    def around(self, among: Bools, key: Ints | None = None, slack_ms: int = 0) -> Bools:
        return self._cover(among, key, self._start[among] + slack_ms, self._end[among] - slack_ms)

    def overlapping(self, among: Bools, key: Ints | None = None) -> Bools:
        """Around the row, give or take the slack, and not merely touching it."""
        start, end = self._start[among], self._end[among]
        inner_start, inner_end = np.minimum(start + SLACK_MS, end - 1), np.maximum(end - SLACK_MS, start + 1)
        return self._cover(among, key, inner_start, inner_end)

    def _cover(self, among: Bools, key: Ints | None, start: Ints, end: Ints) -> Bools:
        keys = (self._key if key is None else key)[among]
        asked = pl.DataFrame({"row": np.flatnonzero(among), "key": keys, "start": start, "until": end})
        answers = asked.sort("start").join_asof(self._spans, on="start", by="key", check_sortedness=False)
        covered = np.zeros(len(among), bool)
        covered[answers.filter(pl.col("end") >= pl.col("until"))["row"].to_numpy()] = True
        return covered


def _named_by_url(rows: Columns, thread: Ints, request: Bools, is_url: Bools) -> Bools:
    """Under `subresults.disable_renaming` a sub-result is named by its URL, and so may its parent be."""
    start, end = rows["start_ms"], rows["end_ms"]
    anonymous = request & is_url & (rows["flags"] & ANONYMOUS != 0)
    request = request & ~anonymous
    child = request & is_url
    # Outer rows first. A parent's bytes include those of its sub-results.
    reach = _reach(thread, [start, -end, is_url, -rows["received_bytes"]], end, request)
    overlaps = _Spans(rows, thread, request & ~is_url).overlapping(child)
    overlaps |= child & (start < end) & _is_within(rows, reach)
    found = overlaps & (start + SLACK_MS < reach)
    if overlaps.any():
        # A quick row at a request's very edge may be the next sampler, unless its like are always inside.
        inside = overlaps | (child & (end <= reach))
        like = _spread(rows["label"]) ^ rows["received_bytes"]
        found |= inside & np.isin(thread, thread[overlaps]) & _nearly_always(inside, like, child)
    # One thread's requests never straddle each other. Where they do, several threads share the name.
    straddles = ~found & (start + SLACK_MS < reach) & (reach + SLACK_MS < end)
    found &= ~np.isin(thread, thread[straddles])
    if anonymous.any():
        found |= _Spans(rows, np.zeros_like(thread), request).around(anonymous, slack_ms=SLACK_MS)
    return found


def _nearly_always(holds: Bools, group: Ints, among: Bools) -> Bools:
    """For each row, whether something holds for nine in ten of the chosen rows of its group."""
    rows = pl.DataFrame({"holds": holds[among], "group": group[among]})
    shares = rows.group_by("group").agg(pl.col("holds").mean())
    return np.isin(group, shares.filter(pl.col("holds") >= 0.9)["group"].to_numpy())


def _is_within(rows: Columns, reach: Ints) -> Bools:
    start, end = rows["start_ms"], rows["end_ms"]
    return (start < reach) & (end <= reach + SLACK_MS * (start + SLACK_MS < reach))


def _cut_by_their_look(rows: Columns, thread: Ints, suspect: Bools, other: Bools) -> Bools:
    """Suspects that hold a request. Once one of a label clearly does, its like get the clocks' slack."""
    clear = _holding_others(rows, thread, suspect, other, 0)
    alike = suspect & ~clear & np.isin(rows["label"], rows["label"][clear])
    if not alike.any():
        return clear
    coinciding = _Spans(rows, thread, other).around(alike, slack_ms=SLACK_MS)
    return clear | coinciding | _holding_others(rows, thread, alike, other, SLACK_MS)


def _holding_others(rows: Columns, thread: Ints, suspect: Bools, other: Bools, slack_ms: int) -> Bools:
    """The suspects during which another row of their thread began and ended."""
    columns = {"thread": thread, "start": rows["start_ms"], "end": rows["end_ms"]}
    frame = pl.DataFrame(columns).with_row_index("row")
    start, end, first, last = map(pl.col, ("start", "end", "first", "last"))
    # The shift passes over the previous request, if it took no time and touches the suspect's start.
    before_end = pl.min_horizontal(start, end - 1)
    others = frame.filter(other).select("thread", first=start, last=end, start=before_end)
    suspects, others = frame.filter(suspect).sort(start), others.sort(start)
    pairs = suspects.join_asof(others, on="start", by="thread", strategy="forward", check_sortedness=False)
    holding = np.zeros(len(thread), bool)
    holding[pairs.filter(first < end, last <= end + slack_ms)["row"].to_numpy()] = True
    return holding


def _after_parent(rows: Columns, thread: Ints, transaction: Bools, among: Bools) -> Bools:
    """A parent sample is written before its children, any other transaction after them."""
    end = rows["end_ms"]
    reach = _reach(thread, [rows["position"]], np.where(transaction, end, -1), among)
    # A last child that took no time only touches its parent. Other transactions have a latency.
    parents = np.where(transaction & (rows["latency_ms"] == 0), end, -1)
    return _is_within(rows, reach) | (end <= _reach(thread, [rows["position"]], parents, among))


def _reach(thread: Ints, order: list[Ints | Bools], end: Ints, among: Bools) -> Ints:
    """For each row, the latest end of its thread's rows that sort before it; far in the past if none does."""
    keys = {f"key {index}": key[among] for index, key in enumerate(order)}
    frame = pl.DataFrame({"row": np.flatnonzero(among), "thread": thread[among], "end": end[among], **keys})
    frame = frame.sort(*keys).select("row", pl.col("end").cum_max().shift(fill_value=-1).over("thread"))
    reach = np.full(len(end), -1, np.int64)
    reach[frame["row"].to_numpy()] = frame["end"].to_numpy()
    return reach


def _stems(labels: pl.Series) -> Iterator[Ints]:
    """For one trailing number removed, then two, and so on: the id of what is left of each label, or -1."""
    ids = pl.DataFrame({"name": labels}).with_row_index("stem")
    left = ids.rename({"stem": "label"})
    for _ in range(_MAX_NUMBERS):
        name = pl.col("name").str
        left = left.filter(name.contains(_NUMBER)).with_columns(name.replace(_NUMBER, ""))
        if left.is_empty():
            return
        if not (known := left.join(ids, on="name")).is_empty():
            stems = np.full(len(labels), -1, np.int32)
            stems[known["label"].to_numpy()] = known["stem"].to_numpy()
            yield stems


def _spread(ids: Ints) -> Ints:
    """Moves ids clear of the bits in which engines' threads differ."""
    return ids.astype(np.int64) << 32
