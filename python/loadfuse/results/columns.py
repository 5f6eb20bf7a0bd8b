"""From a file's columns to the evaluator's: times, counts, and ids in place of names."""

import numpy as np
import polars as pl

from loadfuse.errors import InputError
from loadfuse.model.batch import Bools, Ints
from loadfuse.model.dimensions import FAILED_ALONE, TRANSACTION, UNMEASURED
from loadfuse.results.numbering import Numbering
from loadfuse.results.rows import SAVED_AGAIN, TRANSACTION_MESSAGE, Rows

Columns = dict[str, Ints]

MAX_LABEL_CHARACTERS = 10_000
MAX_SPAN_YEARS = 5
_MAX_SPAN_MS = MAX_SPAN_YEARS * 366 * 86_400_000
_EPOCH_MS = 10**11  # any real time of day is later
# Each JMeter result has its own clock offset, so a sub-result can seem to lie just outside its parent.
SLACK_MS = 2

# Further bits of `flags`, which never leave this package.
SUB_RESULT = 64
BLANK = 128  # looks like a transaction's parent sample that the end of the test cut short
ANONYMOUS = 256  # has no thread count where others do, like a sub-result below the first level
FROM_XML = 512  # so its nesting is known and need not be inferred

# The columns and dimensions that a file may lack, and the file's columns that can each supply them.
SUPPLIED_BY = {
    "label": {"label"},
    "code": {"responseCode"},
    "errors": {"success", "ErrorCount"},
    "latency_ms": {"Latency"},
    "connect_ms": {"Connect"},
    "received_bytes": {"bytes"},
    "threads": {"allThreads"},
}
_NO_SAMPLES = f"{TRANSACTION_MESSAGE} : 0,"
_NO_FAILING_SAMPLES = "number of failing samples : 0"


def taken(columns: Columns, rows: Bools) -> Columns:
    index = np.flatnonzero(rows)
    size = len(index)
    return {name: values[index] if values.strides[0] else values[:size] for name, values in columns.items()}


def thread_keys(rows: Columns) -> Ints:
    """The same thread name on another engine is another thread."""
    return rows["thread"] ^ rows["engine"].astype(np.int64)


def is_transaction(frame: pl.DataFrame) -> Bools:
    if "responseMessage" not in frame:
        return np.zeros(len(frame), bool)
    return frame["responseMessage"].str.starts_with(TRANSACTION_MESSAGE).to_numpy(writable=True)


def is_blank(frame: pl.DataFrame) -> Bools:
    """Many servers send no message and no body, but a request then still has its latency."""
    if "responseMessage" not in frame or not (blank := frame["responseMessage"] == "").any():
        return np.zeros(len(frame), bool)
    if "dataType" in frame:
        blank &= frame["dataType"] == ""
    if "Latency" in frame:
        blank &= frame["Latency"].cast(pl.Int64, strict=False).fill_null(0) == 0
    return blank.to_numpy()


class Converter:
    """Converts the rows of all files, in order. Names get ids that mean the same throughout."""

    def __init__(self, *, stamps_are_ends: bool, dashboard: bool, keep_positions: bool) -> None:
        self._stamps_are_ends = stamps_are_ends
        self._dashboard = dashboard
        self._keep_positions = keep_positions
        self.contexts = Numbering()  # without their flags, which may yet change
        self._span: tuple[int, int] | None = None
        self._rows = 0
        self.sub_results = 0
        self.empty_transactions = 0
        self.unstamped = 0

    def names(self) -> pl.DataFrame:
        """Of each context, once every row has been converted."""
        if self._span == (0, 0):
            fault = f"{self.contexts.names['file'][0]}: every timeStamp is 0, so the samples have no times"
            raise InputError(f"{fault}. Save results with jmeter.save.saveservice.timestamp_format=ms.")
        # A spreadsheet or a data frame writes 500 as 500.0.
        return self.contexts.names.with_columns(pl.col("code").str.replace(r"^\s*(\d+)(?:[.,]0+)?\s*$", "$1"))

    def convert(self, rows: Rows, file_name: str) -> Columns:
        """The columns of a Batch, and `flags`, `thread` and `position` for working out how rows nest."""
        rows = self._without_uncounted(rows)
        if rows.frame.is_empty():
            return {}
        rows = self._with_unset_times_filled(rows)
        frame = rows.frame
        transaction = is_transaction(frame)
        zeros = _constant(0, frame)
        threads = frame["threadName"].hash().to_numpy().view(np.int64) if "threadName" in frame else zeros
        contexts = self._contexts(rows, file_name, transaction, threads)
        count, errors = self._counts(rows)
        flags = _flags(frame, transaction, count, _amounts(rows, "allThreads"), dashboard=self._dashboard)
        if len(failed := np.flatnonzero(transaction & (errors > 0))) and not self._dashboard:
            is_alone = frame["responseMessage"][failed].str.ends_with(_NO_FAILING_SAMPLES).to_numpy()
            flags[failed[is_alone & (flags[failed] & UNMEASURED == 0)]] |= FAILED_ALONE
        elapsed = _amounts(rows, "elapsed")
        start, end = self._times(rows, elapsed, count)
        self._rows += len(frame)
        return {
            "start_ms": start,
            "end_ms": end,
            "elapsed_ms": elapsed,
            "latency_ms": _amounts(rows, "Latency"),
            "connect_ms": _amounts(rows, "Connect"),
            "received_bytes": _amounts(rows, "bytes"),
            "count": count,
            "errors": errors,
            "threads": _amounts(rows, "allThreads"),
            "context": contexts,
            "flags": flags,
            "thread": threads,
            "position": np.arange(self._rows - len(frame), self._rows) if self._keep_positions else zeros,
        }

    def _without_uncounted(self, rows: Rows) -> Rows:
        frame = rows.frame
        if self._dashboard and "responseMessage" in frame:
            frame = frame.filter(~frame["responseMessage"].str.starts_with(_NO_SAMPLES))
            self.empty_transactions += len(rows.frame) - len(frame)
        elif "flags" in frame:
            frame = frame.filter(frame["flags"] != SUB_RESULT)
            self.sub_results += len(rows.frame) - len(frame)
        return Rows(frame, rows.locate)

    def _with_unset_times_filled(self, rows: Rows) -> Rows:
        """JMeter takes 1970 for the start of a sampler that could not run, and for an end that never came."""
        frame, stamp, elapsed = rows.frame, pl.col("timeStamp"), pl.col("elapsed")
        if frame["elapsed"].to_numpy().min() < -_EPOCH_MS:
            frame = frame.with_columns(elapsed * (elapsed >= -_EPOCH_MS))
        stamps, earlier_ms = frame["timeStamp"].to_numpy(), self._span[1] if self._span else 0
        if stamps.min() == 0 and max(stamps.max(), earlier_ms) > _EPOCH_MS:
            known = pl.when((stamp != 0) | (elapsed != 0)).then(stamp)
            self.unstamped += frame.select(known.null_count()).item()
            frame = frame.with_columns(known.forward_fill().backward_fill().fill_null(earlier_ms))
        return Rows(frame, rows.locate)

    def _contexts(self, rows: Rows, file_name: str, transaction: Bools, threads: Ints) -> Ints:
        frame, known, nameless = rows.frame, len(self.contexts.names), pl.Series([""])
        messages = nameless
        if transaction.any():
            messages = frame["responseMessage"].zip_with(pl.Series(transaction), nameless)
        ids = self.contexts.ids(
            label=frame.get_column("label", default=nameless),
            code=frame.get_column("responseCode", default=nameless),
            message=messages,  # of a transaction
            stem=_stems(frame["threadName"], threads) if "threadName" in frame else nameless,
            host=frame.get_column("Hostname", default=nameless),
            file=pl.Series([file_name]),
        )
        if (self.contexts.names["label"][known:].str.len_chars() > MAX_LABEL_CHARACTERS).any():
            cause = f"longer than {MAX_LABEL_CHARACTERS:,} characters. Shorten the sampler's name."
            rows.refuse(rows.frame["label"].str.len_chars() > MAX_LABEL_CHARACTERS, "label", cause)
        return np.broadcast_to(ids, len(frame))

    def _counts(self, rows: Rows) -> tuple[Ints, Ints]:
        frame = rows.frame
        count = _constant(1, frame)
        failed = ~frame["success"] if "success" in frame else None
        errors: Ints = _constant(0, frame) if failed is None else failed.to_numpy().view(np.int8)
        if self._dashboard and "success" in frame:
            return count, errors
        if "SampleCount" in frame:
            count = np.maximum(count, _amounts(rows, "SampleCount"))
        if "ErrorCount" in frame:
            errors = np.maximum(errors, _amounts(rows, "ErrorCount"))
            too_many = pl.Series(errors > count)
            rows.refuse(too_many, "ErrorCount", "more than SampleCount. Mend or remove the row.")
        return count, errors

    def _times(self, rows: Rows, elapsed: Ints, count: Ints) -> tuple[Ints, Ints]:
        frame = rows.frame
        stamp = _amounts(rows, "timeStamp")
        self._check_stamps(rows, stamp)
        for name in ("elapsed", "IdleTime"):
            if name in frame and frame[name].to_numpy().max() > _MAX_SPAN_MS:
                cause = f"more than {MAX_SPAN_YEARS} years. Mend or remove the row."
                rows.refuse(frame[name] > _MAX_SPAN_MS, name, cause)
        span = elapsed
        if "IdleTime" in frame and not self._dashboard:
            # A transaction whose samplers ran in parallel has a negative idle time.
            span = np.maximum(elapsed + frame["IdleTime"].to_numpy(), 0)
        stamp_is_end: Bools | bool = self._stamps_are_ends
        if "SampleCount" in frame and "responseCode" in frame:
            # mode=Statistical adds up its samples' times, and stamps the row with the last one's end.
            summed = (count > 1) & (frame["responseCode"] == "").to_numpy()
            span = np.where(summed, span // count, span)
            stamp_is_end |= summed
        start = stamp - span * stamp_is_end if np.any(stamp_is_end) else stamp
        return start, start + span

    def _check_stamps(self, rows: Rows, stamp: Ints) -> None:
        stamps = rows.frame["timeStamp"]
        low, high = int(stamp.min()), int(stamp.max())
        if 10**9 <= low <= high < 10**10 or high >= 10**13:
            raise InputError(
                f"{rows.place(int(stamp.argmax()))}: timeStamp is {high}, which is no count of milliseconds "
                "since 1970. Save results with jmeter.save.saveservice.timestamp_format=ms."
            )
        if low % 10**7 == 0 and low and len(stamp) >= 30 and not (stamp % 10**7).any():
            fault = "and it and those after it have been rounded."
            rows.refuse(stamps > 0, "timeStamp", f"{fault} {SAVED_AGAIN}")
        first = self._span[0] if self._span else int(stamp[0])
        self._span = (min(low, first), max(high, self._span[1] if self._span else first))
        if self._span[1] - self._span[0] > _MAX_SPAN_MS:
            usual = first if self._rows else int(np.sort(stamp)[len(stamp) // 2])
            index = int(np.abs(stamp - usual).argmax())
            raise InputError(
                f"{rows.place(index)}: timeStamp is {stamp[index]}, and others are near {usual}: "
                f"together they span more than {MAX_SPAN_YEARS} years. Mend or remove the row."
            )


def _stems(thread_names: pl.Series, hashes: Ints) -> pl.Series:
    """The names without their last number; just one if all are alike. Cutting each row's would be slow."""
    rows, slots = np.arange(len(hashes), dtype=np.int32), hashes & 0xFFFF
    by_slot = np.zeros(1 << 16, np.int32)
    by_slot[slots] = rows
    twins = by_slot.take(slots)
    own = np.flatnonzero((twins == rows) | (hashes.take(twins) != hashes))
    stems = thread_names.gather(own).str.strip_chars_end("0123456789")
    if (stems == stems[0]).all():
        return stems[:1]
    twins[own] = own
    rows[own] = np.arange(len(own))
    return stems.gather(rows.take(twins))


def _flags(frame: pl.DataFrame, transaction: Bools, count: Ints, threads: Ints, *, dashboard: bool) -> Ints:
    flags: Ints = transaction * np.int16(TRANSACTION)
    if "flags" in frame:
        flags = frame["flags"].to_numpy() | FROM_XML
    if transaction.any() and not dashboard:
        flags[transaction & _is_unmeasured(frame)] |= UNMEASURED
    if (blank := is_blank(frame)).any():
        flags[blank & (count == 1)] |= BLANK
    if threads.min() == 0 < threads.max():
        flags[threads == 0] |= ANONYMOUS
    return flags


def _is_unmeasured(frame: pl.DataFrame) -> Bools:
    """Without a parent sample, a transaction has only the thread and bytes of results it hears of."""
    unmeasured = frame["responseMessage"].str.starts_with(_NO_SAMPLES)
    if "threadName" in frame and "bytes" in frame:
        unmeasured |= (frame["threadName"] == "") & (frame["bytes"] == 0)
    return unmeasured.to_numpy()


def _constant(value: int, frame: pl.DataFrame) -> Ints:
    return np.broadcast_to(np.int8(value), len(frame))


def _amounts(rows: Rows, name: str) -> Ints:
    if name not in rows.frame:
        return _constant(0, rows.frame)
    amounts: Ints = rows.frame[name].to_numpy()
    if amounts.min() < 0:
        rows.refuse(rows.frame[name] < 0, name, "which is negative. Mend or remove the row.")
    return amounts
