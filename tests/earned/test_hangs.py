"""No run hangs for ever, and a slow request that is usual is no hang."""

import time

import pytest

import loadfuse
from tests.support import plans
from tests.support.plans import autostop, get, group, plan, think
from tests.support.service import HANG, OK, Answer, turns

SOON = "-Jloadfuse.hang_timeout=4"
GATE = "-Jloadfuse.rule=percentage(error) > 50"


def one_hangs():
    requests = iter(range(10**6))
    return lambda *_: HANG if next(requests) == 9 else OK


@pytest.mark.parametrize(
    ("load", "behaviour"),
    [
        ([group(get(), think(100), seconds=3)], one_hangs),
        ([group(get(), think(100), seconds=None, loops=9)], one_hangs),
        ([group(get(), think(100), seconds=3)], lambda: turns(HANG, 1)),
        ([group(get(), seconds=None, loops=9)], lambda: turns(HANG, 0)),
        ([group(get("/healthy"), loops=1), plans.tear_down(get())], lambda: turns(HANG, 0)),
    ],
    ids=["one request", "one request, no schedule", "the service", "from the start", "tearDown"],
)
def test_a_hang_ends_the_run_without_a_time_rule(load, behaviour, start, serve):
    run = start("stock", plan(*load, autostop()), serve(behaviour()), GATE, SOON).wait()
    assert (run.code, 'hung: "/" had no answer' in run.result["problems"][0]) == (5, True)


def test_by_default_it_ends_a_minute_after_the_schedule(start, serve):
    service = serve(one_hangs())
    run = start("run", plan(group(get(), think(100), seconds=2)), service, GATE).wait()
    assert run.code == 5
    assert 60_000 <= max(int(row["elapsed"]) for row in run.rows) < 75_000


@pytest.mark.parametrize(("behaviour", "code"), [(lambda: turns(HANG, 0), 5), (lambda: lambda *_: OK, 0)])
def test_a_hang_in_a_sampler_whose_results_are_ignored(behaviour, code, start, serve):
    unseen = get("/", plans.post_process("prev.setIgnore();"))
    test = plan(group(get("/healthy"), unseen, think(100), seconds=2), autostop())
    run = start("stock", test, serve(behaviour()), GATE, SOON).wait()
    assert (run.code, "hung: it gave no result" in run.output) == (code, bool(code))


def test_a_request_that_is_always_slow_may_outlast_the_schedule(start, serve):
    service = serve(lambda *_: Answer(delay_s=7))
    test = plan(group(get(), threads=2, seconds=8), autostop())
    assert start("stock", test, service, GATE, SOON).wait().code == 0


def test_the_auto_stop_counts_overdue_requests_as_errors(start, serve, tmp_path):
    (tmp_path / "load.yaml").write_text("autoStop: {errorPercentage: 90, timeWindow: 3}")
    run = start(
        "run", plan(group(get(), think(100), seconds=600)), serve(turns(HANG)), "--config=load.yaml"
    ).wait()
    assert (run.code, "4 requests with no answer" in run.result["stop"]["evidence"]) == (4, True)


def test_most_threads_hanging_stops_the_run_while_others_answer(start, serve):
    service = serve(turns(HANG))
    others = group(get("/healthy"), think(10), threads=2, seconds=90, name="Others")
    guard = autostop(avg_response_time=2000, avg_response_time_length=5)
    run = start(
        "stock", plan(group(get(), think(200), threads=20, seconds=90), others, guard), service
    ).wait()
    assert run.code == 4
    assert run.result["stop"]["at_ms"] / 1000 - service.first_time(HANG) < 15


def test_a_few_threads_hanging_do_not(start, serve):
    few = group(get(), threads=2, loops=1, name="Few")
    guard = autostop(avg_response_time=2000, avg_response_time_length=3)
    test = plan(group(get("/healthy"), think(100), threads=20, seconds=11), few, guard)
    assert start("stock", test, serve(turns(Answer(delay_s=8), 0))).wait().code == 0


PAUSING = plans.script(
    "SampleResult.samplePause(); Thread.sleep(12000); SampleResult.sampleResume();", "Poll"
)


@pytest.mark.parametrize("slow", [get("/export"), PAUSING], ids=["exports", "samplePause"])
def test_usual_long_waits_at_the_end_stop_nothing(slow, start, serve):
    service = serve(lambda path, _: Answer(delay_s=12) if path == "/export" else OK)
    guard = autostop(avg_response_time=3000, avg_response_time_length=3)
    test = plan(
        group(get(), think(100), threads=20, seconds=14), group(slow, threads=2, loops=2, name="Slow"), guard
    )
    assert start("stock", test, service).wait().code == 0


def test_an_evaluator_that_freezes_the_interpreter_ends_in_exit_5(way, start, serve, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import re\n\ndef mine(seconds):\n    re.search(r'^(\\w+\\s?)+$', 'a' * 56 + '!')\n"
    )
    (tmp_path / "load.yaml").write_text("functions: {mine: 'mine.py:mine'}\nrules: ['max(mine) > 1, stop']")
    test = plan(group(get(), think(100), seconds=100), autostop())
    run = start(way, test, serve(), "-Jloadfuse.config=load.yaml", "-Jloadfuse.evaluator_timeout=2").wait()
    assert (run.code, "the evaluator was lost" in run.output, len(run.rows) > 0) == (5, True, True)


LABEL = "Submit the order and wait for confirmation page to load!"


def test_a_pattern_that_backtracks_is_matched_or_refused(start, serve):
    rule = r"matching(^(\w+\s?)+$): count(error) > 0"
    run = start(
        "run", plan(group(get(label=LABEL), get(label="Home"), loops=2)), serve(), f"--rule={rule}"
    ).wait()
    assert (run.code, loadfuse.check(run.folder / "results.jtl", rules=rule).exit_code) == (0, 0)
    with pytest.raises(loadfuse.InputError, match="takes more than 3 s on the label"):
        loadfuse.check(run.folder / "results.jtl", rules=r"matching(^(.|.)+\1\1\1$): count(error) > 0")


class TestRemoteEngines:
    def test_a_hang_ends_the_run_within_two_minutes(self, control, serve, servers):
        service = serve(turns(HANG))
        test = plan(
            group(get(), think(100), seconds=600),
            plans.tear_down(think("${unknown}"), get("/healthy")),
            autostop(),
        )
        run = control("stock", test, service, servers, GATE).wait(patience_s=150)
        assert (run.code, "hung: it sent no sample" in run.result["problems"][0]) == (5, True)
        assert 60 < time.time() - service.first_time(HANG) < 120

    def test_a_plan_that_pauses_on_purpose_runs_on(self, control, serve, servers):
        late = group(get(), loops=1, delay=18, name="Late")
        test = plan(group(get(), plans.pause(9000), get(), loops=1), late, autostop())
        run = control("stock", test, serve(), servers, GATE, SOON).wait()
        assert (run.code, run.result["total"]["count"]) == (0, 24)
