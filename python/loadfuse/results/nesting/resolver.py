"""Works out what a CSV leaves unmarked: sub-results, transactions' children, and parents cut short."""

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from loadfuse.model.batch import COLUMNS, Bools, Ints
from loadfuse.model.dimensions import ALL_FLAGS, NESTED, TRANSACTION, UNMEASURED
from loadfuse.results.columns import ANONYMOUS, BLANK, FROM_XML, SLACK_MS, Columns, taken, thread_keys
from loadfuse.results.nesting.cut_parents import CutParents
from loadfuse.results.nesting.spans import NUMBER, URL, Spans, is_within, reach_of, shares_its_name
from loadfuse.results.numbering import Numbering
from loadfuse.results.spool import Spool

_MAX_NUMBERS = 11  # JMeter writes sub-results down to this depth
_FINAL = (*COLUMNS, "flags", "thread")
_STORED = (*_FINAL, "position")


class Nesting:
    """`contexts` are the names by id, `transactions` the labels known to be one's, `holders`
    those of samplers that hold sub-results of any name, and `samplers` all that a plan has.
    """

    def __init__(
        self,
        contexts: pl.DataFrame,
        transactions: Collection[str],
        holders: Collection[str],
        samplers: Collection[str],
        *,
        mark_children: bool,
    ) -> None:
        numbering = Numbering()
        self._label = numbering.ids(label=contexts["label"])
        self._engine = Numbering().ids(engine=contexts["engine"])
        self.labels = labels = numbering.names["label"]
        self._is_transaction = labels.is_in(list(transactions)).to_numpy()
        self._is_holder = labels.is_in(list(holders)).to_numpy()
        self._is_sampler = labels.is_in(list(samplers)).to_numpy()
        self._mark_children = mark_children
        self._is_url = labels.str.contains(URL).to_numpy()
        self._is_uncoded = (contexts["code"] == "").to_numpy()
        self._is_first = labels.str.ends_with("-0").to_numpy()
        self._stems = list(_stems(labels))
        self.sub_results = 0
        self.has_guessed = (
            False  # that a failed row is a sub-result, where its thread or its time cannot tell
        )
        self.cut_parents = CutParents()

    @property
    def has_work(self) -> bool:
        has_children = self._mark_children and self._is_transaction.any()
        return bool(self._stems or has_children or self._is_url.any() or self._is_holder.any())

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
        is_holder = self._is_holder[rows["label"]]
        if is_holder.any():
            flags = np.where(is_holder & (flags & BLANK != 0), flags & ~(BLANK | TRANSACTION), flags)
        transaction = flags & TRANSACTION != 0
        blank = (flags & BLANK != 0) & ~transaction
        # A parent cut short before its first sampler has nothing at all, and may touch the last one's end.
        empty = (flags & BLANK != 0) & self._is_uncoded[rows["context"]] & (rows["elapsed_ms"] == 0)
        thread = thread_keys(rows)
        has_thread = from_csv & (rows["thread"] != 0)
        if (suspect := blank & self._is_transaction[rows["label"]]).any():
            # Unless it is a sampler with the name of the transaction around it.
            namesakes = Spans(rows, thread ^ _spread(rows["label"]), transaction)
            transaction |= suspect & ~namesakes.around(suspect & ~empty)
        sub_result = self._numbered(rows, from_csv & ~transaction)
        if (failed := sub_result & (rows["errors"] > 0)).any() and not self.has_guessed:
            outer, named = ~transaction & ~sub_result, failed & (flags & ANONYMOUS == 0)
            only_touches = named & ~Spans(rows, thread, outer).overlapping(named)
            self.has_guessed = bool((shares_its_name(rows, thread, outer) | only_touches)[failed].any())
        if is_holder.any():
            holders, others = Spans(rows, thread, is_holder & ~transaction), ~is_holder & ~transaction
            sub_result |= holders.overlapping(others & from_csv)
            # At the very edge, a row is one if the file says so, or if it has nothing of a request.
            is_bare = np.where(from_csv, flags & BLANK != 0, flags & NESTED != 0)
            sub_result |= holders.around(others & is_bare, slack_ms=SLACK_MS)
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
                cut_ends = np.where(transaction & blank, rows["end_ms"], -1)
                holder_ends = reach_of(thread, [rows["position"]], cut_ends, among)
                nested = np.where(empty, rows["end_ms"] <= holder_ends + SLACK_MS, nested)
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
                found |= Spans(rows, label, parent).around(child & anonymous, stem, SLACK_MS)
                child &= ~found
            parents = Spans(rows, rows["thread"] ^ _spread(label), parent)
            key = rows["thread"] ^ _spread(stem)
            sure = parents.overlapping(child, key)
            # A quick row at a request's very edge may be the next sampler. It is not if that request's
            # rows are numbered from 0, and those named -0 are nearly always inside, or if the plan says so.
            first = child & self._is_first[label]
            inside = sure | parents.around(first & ~sure, key)
            is_numbered = np.isin(stem, stem[sure]) & _nearly_always(inside, stem, first)
            is_numbered |= self._is_sampler[stem] & ~self._is_sampler[label]
            found |= sure | parents.around(child & ~sure & is_numbered, key, SLACK_MS)
        return found


def _for_batches(rows: Columns) -> Columns:
    return {name: rows[name] for name in _FINAL} | {"flags": rows["flags"] & ALL_FLAGS}


def _named_by_url(rows: Columns, thread: Ints, request: Bools, is_url: Bools) -> Bools:
    """Under `subresults.disable_renaming` a sub-result is named by its URL, and so may its parent be."""
    start, end = rows["start_ms"], rows["end_ms"]
    anonymous = request & is_url & (rows["flags"] & ANONYMOUS != 0)
    request = request & ~anonymous
    child = request & is_url
    # Outer rows first. A parent's bytes include those of its sub-results.
    reach = reach_of(thread, [start, -end, is_url, -rows["received_bytes"]], end, request)
    overlaps = Spans(rows, thread, request & ~is_url).overlapping(child)
    overlaps |= child & (start < end) & is_within(rows, reach)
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
        found |= Spans(rows, np.zeros_like(thread), request).around(anonymous, slack_ms=SLACK_MS)
    return found


def _nearly_always(holds: Bools, group: Ints, among: Bools) -> Bools:
    """For each row, whether something holds for nine in ten of the chosen rows of its group."""
    rows = pl.DataFrame({"holds": holds[among], "group": group[among]})
    shares = rows.group_by("group").agg(pl.col("holds").mean())
    return np.isin(group, shares.filter(pl.col("holds") >= 0.9)["group"].to_numpy())


def _cut_by_their_look(rows: Columns, thread: Ints, suspect: Bools, other: Bools) -> Bools:
    """Suspects that hold a request. Once one of a label clearly does, its like get the clocks' slack."""
    clear = _holding_others(rows, thread, suspect, other, 0)
    alike = suspect & ~clear & np.isin(rows["label"], rows["label"][clear])
    if not alike.any():
        return clear
    coinciding = Spans(rows, thread, other).around(alike, slack_ms=SLACK_MS)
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
    reach = reach_of(thread, [rows["position"]], np.where(transaction, end, -1), among)
    # A last child that took no time only touches its parent. Other transactions have a latency.
    parents = np.where(transaction & (rows["latency_ms"] == 0), end, -1)
    return is_within(rows, reach) | (end <= reach_of(thread, [rows["position"]], parents, among))


def _stems(labels: pl.Series) -> Iterator[Ints]:
    """For one trailing number removed, then two, and so on: the id of what is left of each label, or -1.

    JMeter numbers from 0, so `Search-2` is a sampler's own name unless there is a `Search-0`.
    """
    ids = pl.DataFrame({"name": labels}).with_row_index("stem")
    left = ids.rename({"stem": "label"})
    ids = ids.filter((pl.col("name") + "-0").is_in(labels.implode()))
    for _ in range(_MAX_NUMBERS):
        name = pl.col("name").str
        left = left.filter(name.contains(NUMBER)).with_columns(name.replace(NUMBER, ""))
        if left.is_empty():
            return
        if not (known := left.join(ids, on="name")).is_empty():
            stems = np.full(len(labels), -1, np.int32)
            stems[known["label"].to_numpy()] = known["stem"].to_numpy()
            yield stems


def _spread(ids: Ints) -> Ints:
    """Moves ids clear of the bits in which engines' threads differ."""
    return ids.astype(np.int64) << 32
