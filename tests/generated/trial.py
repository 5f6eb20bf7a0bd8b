"""Runs one generated plan in every way in, and holds each verdict and count against the service's own log."""

import re
from dataclasses import dataclass, field, replace
from xml.etree import ElementTree

import loadfuse
from tests.generated.cases import FILES, UNDELIVERED, Case, behaviour
from tests.support.jmeter import LOOPBACK, NO_SSL, Run, wait_until
from tests.support.service import Service

PASSED, REFUSED, FAILED, INCOMPLETE = 0, 2, 3, 5
_THROWN = re.compile(r"ERROR o\.a\.j\.t\.JMeterThread: (Test failed|Error while processing sampler)")
# An Open Model Thread Group can keep an engine waiting after the plan's own stop, until it is told to end.
_NEVER_ENDED = re.compile(r"Stopping all threads from.*Gracefully stopping.*Shutting test", re.DOTALL)
_STOPPED = re.compile(r"JMeterThread: Stopping: ")
_REQUEST = re.compile(r"httpSample Step \d+|sample Script \d+")


@dataclass
class Trial:
    case: Case
    wrongs: list[str] = field(default_factory=list)
    is_healthy: bool = False
    check_code: int | None = None  # of the file with JMeter's default settings


@dataclass
class _Truth:
    requests: int
    errors: int | None
    codes: set[int]


def try_plan(seed, folder, homes, server):
    """`homes` are JMeter's with and without the jar."""
    folder.mkdir(parents=True)
    trial = Trial(case := Case(seed, folder))
    rule = f"percentage(error) > {case.limit_pct}"
    for name, way in (("stock", "stock"), ("run", "run"), ("remote", ("stock", "run")[seed % 2])):
        options = [f"-Jloadfuse.rule={rule}", "-Jjmeterengine.force.system.exit=true"]
        options += ["-Jloadfuse.hang_timeout=3"] if case.fault == "hang" else []
        with Service(behaviour()) as service:
            log_start = len(server.log)
            if name == "remote":
                wait_until(server.is_idle, "an idle engine")
                options += ["-R", server.host, f"-Gport={service.port}", NO_SSL]
            run = Run(
                way, homes[way], folder / name, case.plan, *options, port=service.port, jvm_options=[LOOPBACK]
            )
            try:
                run.wait(quiet=True)
            finally:
                run.kill()
        log = server.log[log_start:] if name == "remote" else run.log
        truth = _truth(case, service, log)
        if case.fault == "no include":
            trial.wrongs += (
                [f"{name}: exit {run.code}"] if (run.code, service.requests) != (REFUSED, []) else []
            )
            continue
        result = run.result
        figures = result["total"]["count"], result["total"]["errors"], result["problems"]
        saved = _as_saved(truth, run.folder) if case.has_parent_samples and _STOPPED.search(log) else truth
        live = saved if name == "remote" else truth
        if _NEVER_ENDED.search(log):  # which the files do not show
            live = replace(live, codes={FAILED if truth.codes == {FAILED} else INCOMPLETE})
        trial.wrongs += _wrongs(name, live, run.code, *figures)
        if name == "stock":
            trial.is_healthy = truth.codes == {PASSED}
        for file in {"stock": ["results.jtl", *FILES], "remote": ["results.jtl"]}.get(name, []):
            code = _check(trial, f"{name}/{file}", saved, run.folder / file, rule)
            if (name, file) == ("stock", "results.jtl"):
                trial.check_code = code
    return trial


def _truth(case, service, log):
    served = [(path, answer) for _, path, answer in service.requests if not path.startswith("/aside")]
    errors = sum(answer.status == 500 or path.startswith("/wrong") for path, answer in served)
    codes = {FAILED if 100 * errors > case.limit_pct * len(served) else PASSED}
    # Some shapes make JMeter itself throw, and so lose load.
    if codes == {PASSED} and (case.fault in UNDELIVERED or _THROWN.search(log) or not served):
        codes = {INCOMPLETE}
    if case.fault == "transaction assertion":
        return _Truth(len(served), None, {FAILED})
    # What ends after the stop counts apart live, and as errors in a file.
    if case.fault == "hang":
        return _Truth(None, None, {INCOMPLETE, FAILED})
    return _Truth(len(served), errors, codes)


def _as_saved(truth, folder):
    """JMeter never reports a parent sample whose thread is stopped between two of its steps."""
    if truth.errors is None:
        return truth
    samples = ElementTree.parse(folder / "all.xml").iter()
    saved = [it.get("s") for it in samples if _REQUEST.fullmatch(f"{it.tag} {it.get('lb')}")]
    return (
        replace(truth, requests=len(saved), errors=saved.count("false"))
        if len(saved) < truth.requests
        else truth
    )


def _check(trial, name, truth, file, rule):
    case = trial.case
    try:
        result = loadfuse.check(file, rules=rule, plan=file.with_name("plan.jmx"))
    except loadfuse.InputError as refusal:
        trial.wrongs += [f"{name}: {refusal}"] if truth.requests and not case.has_parent_samples else []
        return REFUSED
    lacks_requests = case.has_broken_parents or (file.stem == "outer" and case.has_parent_samples)
    if lacks_requests:  # any verdict may then be withheld, but none may be turned into its opposite
        bad = {INCOMPLETE, FAILED}
        truth = _Truth(None, None, truth.codes | ({INCOMPLETE} if PASSED in truth.codes else bad))
    figures = result.total.count, result.total.errors, result.problems
    trial.wrongs += _wrongs(name, truth, result.exit_code, *figures)
    return result.exit_code


def _wrongs(name, truth, code, requests, errors, problems):
    if code not in truth.codes:
        yield f"{name}: exit {code}, not {sorted(truth.codes)} {problems}"
    for what, found, served in (("requests", requests, truth.requests), ("errors", errors, truth.errors)):
        if served is not None and found != served:
            yield f"{name}: {found} {what}, not {served}"
