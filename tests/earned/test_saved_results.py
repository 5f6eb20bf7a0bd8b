"""Saved results that hold several runs, or can be read in two ways."""

from dataclasses import replace

import pytest
import yaml

import loadfuse
from loadfuse.commands.suggest import suggest_config
from tests.earned.saved import FAILS, run_of
from tests.support import plans
from tests.support.jtl import T0, Sample, as_csv, as_xml, transaction

ERRORS = "percentage(error) > 1"
DAY_S = 86_400


@pytest.mark.parametrize(
    ("gap_s", "winds_down", "codes"),
    [
        (DAY_S, False, (3, 0)),
        (300, True, (3, 0)),
        (5, True, (3, 0)),
        (300, False, (3, 5)),
        (90, False, (5, 3)),
        (30, False, (5, 3)),
    ],
    ids=["a day", "threads came back", "at once", "five minutes", "perhaps a pause", "a short silence"],
)
def test_the_last_run_is_judged_and_a_doubt_never_passes(gap_s, winds_down, codes, check):
    def two(first, second):
        return check([*run_of(0, 100, first, winds_down), *run_of(100 + gap_s, 3, second)], rules=ERRORS)

    assert (two(0, 5).exit_code, two(5, 0).exit_code) == codes
    healthy = two(0, 0)
    is_named = any("2 runs (1 at 2023-11-14 22:15:23 UTC for 01:40, 2 at" in note for note in healthy.notes)
    assert (healthy.exit_code, is_named) == (0, winds_down or gap_s > 60)


@pytest.mark.parametrize(("failing_one_in", "code"), [(5, 5), (0, 0)])
def test_one_thread_that_is_run_again_at_once(failing_one_in, code, check):
    both = [*run_of(0, 100), *run_of(102, 3, failing_one_in)]
    assert check([replace(it, thread="Users 1-1", threads=1) for it in both], rules=ERRORS).exit_code == code


def test_many_runs_are_not_taken_for_pacing(check):
    runs = [it for at in range(13) for it in run_of(300 * at, 5, 5 * (at == 12), winds_down=True)]
    assert (check(runs, rules=ERRORS).total.count, check(runs, rules=ERRORS).exit_code) == (50, 3)


@pytest.mark.parametrize("gap_s", [3, 150, 2400])
@pytest.mark.parametrize("thread", ["Users 1-{}", "Clean 1-{}"])
def test_a_last_step_after_a_pause_is_no_run_of_its_own(gap_s, thread, check):
    last = [Sample("Logout", 1000 * (10 + gap_s), thread=thread.format(number)) for number in (1, 2, 3)]
    rules = [ERRORS, "Home: max(latency) > 99", "count(requests) < 50"]
    assert [check([*run_of(0, 10, one_in, True), *last], rules=rules).exit_code for one_in in (0, 2)] == [
        0,
        3,
    ]


@pytest.mark.parametrize(("number", "requests"), [(2, 200), (1, 100)], ids=["a slow ramp-up", "a new run"])
def test_a_new_run_uses_the_names_of_threads_again(number, requests, check):
    first, second = (
        [replace(it, thread=f"Users 1-{own}", threads=1) for it in run_of(start_s, 10)]
        for own, start_s in [(1, 0), (number, 3600)]
    )
    assert check([*first, *second]).total.count == requests


@pytest.mark.parametrize(("failing_one_in", "code"), [(0, 0), (5, 3)])
def test_threads_that_rest_between_arrivals_begin_no_run(failing_one_in, code, check):
    spikes = [*run_of(0, 30, failing_one_in, winds_down=True), *run_of(120, 30)]
    pooled = [replace(it, thread=it.thread.replace("Users", "Users-ThreadStarter")) for it in spikes]
    table = [(10, 10, 30), (0, 0, 90), (10, 10, 30)]
    group = plans.concurrency_group(
        plans.get(), threads="", hold_s="", kind="arrivals.FreeFormArrivals", table=table
    )
    assert [check(pooled, rules=ERRORS, plan=it).exit_code for it in (plans.plan(group), None)] == [code] * 2


def test_a_later_group_and_its_tear_down_are_no_new_run(check):
    later = [replace(it, thread=it.thread.replace("Users 1", "Late 2")) for it in run_of(8, 3)]
    clean_up = Sample("Clean", 11_000, 5000, thread="Clean 1-1", latency=5000)
    assert check([*run_of(0, 3), *later, clean_up], rules="max(latency) > 4s, stop").exit_code == 0


def test_a_slow_pace_does_not_hide_the_earlier_passes(check):
    passes = [Sample(start=2_100_000 * at, **FAILS if at < 4 else {}) for at in range(6)]
    assert check(passes, rules=ERRORS).exit_code == 3


def test_each_engine_may_have_its_own_save_settings(check):
    saved = [transaction("Buy", at, 50, [Sample("Pay", at, 50)]) for at in range(0, 60_000, 500)]
    assert check(parents(5, failing=1), saved, rules=ERRORS).exit_code == 3


def test_run_chooses(check):
    three = [*run_of(0, 10, 2), *run_of(DAY_S, 20), *run_of(2 * DAY_S, 30)]
    totals = {run: check(three, run=run).total for run in (None, 1, 2, "last", "all")}
    assert [total.count for total in totals.values()] == [300, 100, 200, 300, 600]
    assert totals["all"].requests_per_sec == pytest.approx(10, 0.01)
    assert check(three, run="all", rules="avg(requests_per_sec) < 9 after 5s").exit_code == 0


def test_no_file_that_was_given_is_left_out(check):
    assert check(run_of(0, 10, 2), run_of(DAY_S, 10), rules=ERRORS).exit_code == 3
    assert check(run_of(0, 10), run_of(DAY_S, 10), rules="avg(requests_per_sec) < 9").exit_code == 0


def test_an_engine_whose_clock_is_hours_off_is_not_dropped(check):
    early, late = (
        [replace(it, thread=f"{host}:1099-{it.thread}") for it in run]
        for host, run in [("a", run_of(0, 10, 2)), ("b", run_of(7200, 10))]
    )
    assert check([*early, *late], rules=ERRORS).exit_code == 3


def test_a_pause_that_the_plan_or_the_groups_explain_ends_no_run(check):
    paused = [*run_of(0, 10, 2), *run_of(310, 10)]
    pausing = plans.plan(plans.group(plans.get(), plans.pause(300_000), threads=3, loops=2, seconds=None))
    assert check(paused, rules=ERRORS, plan=pausing).exit_code == 3
    later_group = [replace(it, thread="Late 2-1") for it in run_of(7200, 10)]
    assert check([*run_of(0, 10, 2), *later_group], rules=ERRORS).total.count == 200


def test_suggest_takes_the_rate_of_one_night(tmp_path):
    (tmp_path / "nights.jtl").write_text(
        as_csv([it for night in range(3) for it in run_of(night * DAY_S, 60)])
    )
    assert "avg(requests_per_sec) < 6" in yaml.safe_load(suggest_config([tmp_path / "nights.jtl"]))["rules"]


def parents(count, elapsed=20, requests=2, failing=0):
    message = f"Number of samples in transaction : {requests}, number of failing samples : {failing}"
    return [
        transaction("Buy", 6000 * at + 50, elapsed, message=message, success=not failing, thread="B 2-1")
        for at in range(count)
    ]


@pytest.mark.parametrize("write", [as_csv, as_xml])
@pytest.mark.parametrize(
    ("unsaved", "rule", "code"),
    [
        (parents(50, 5000), "p95(response_time_ms) > 1000", 3),
        (parents(50, 500), "p95(response_time_ms) > 1000", 0),
        (parents(4, failing=1), "percentage(error) > 5", 3),
        (parents(4), "percentage(error) > 5", 0),
        (parents(1, requests=9, failing=9), "percentage(error) > 5", 5),
    ],
)
def test_requests_that_were_not_saved_are_not_overlooked(unsaved, rule, code, write, check):
    assert check(write([*run_of(0, 10, 25), *unsaved]), rules=rule).exit_code == code


def searches(engine, name="Search-2"):
    """One thread's loop, a little later on each engine."""
    starts = range(100 * engine, 20_000, 440)
    return [it for at in starts for it in (Sample("Search", at, 400), Sample(name, at + 400, 30, **FAILS))]


def test_a_sampler_that_is_numbered_like_a_sub_result_stays_a_request(check):
    joined = "".join(as_csv(searches(engine)) for engine in range(4))
    unnamed = as_csv(
        [it for engine in range(4) for it in searches(engine)], columns="timeStamp,elapsed,label,success"
    )
    assert [check(text, rules=ERRORS).total.error_pct for text in (joined, unnamed)] == [50, 50]
    assert check(
        "".join(as_csv(searches(engine, "Search-0")) for engine in range(9)), rules="percentage(error) > 20"
    ).exit_code in (3, 5)


def test_sub_results_that_a_script_named_cannot_thin_out_the_errors(check):
    def parts(at):
        return [Sample(f"part {part}", at + 1 + 9 * part, 8, size=9, threads=1) for part in range(9)]

    def visits(**fields):
        return [Sample("Script", at, 99, parts(at), threads=1, **fields) for at in range(7, 2000, 100)]

    rule = "percentage(error) > 50"
    plan = plans.plan(plans.group(plans.script(""), threads=1, loops=20))
    assert [check(visits(**FAILS), rules=rule, plan=given).exit_code for given in (None, plan)] == [5, 3]
    assert check(visits(), rules=rule).exit_code == 0


def test_results_without_times_are_refused(check):
    with pytest.raises(loadfuse.InputError, match="every timeStamp is 0"):
        check([Sample(start=-T0, elapsed=100 + at) for at in range(60)], rules="avg(requests_per_sec) < 5")


def test_a_run_of_errors_does_not_pass_without_a_rule(check):
    off = plans.plan(plans.autostop(error_rate="${__P(limit,0)}"))
    assert [check(run_of(0, seconds, 1)).exit_code for seconds in (30, 70)] == [3, 4]
    assert [check(run_of(0, 30, 1), **how).exit_code for how in ({"plan": off}, {"auto_stop": False})] == [
        5,
        5,
    ]
    result = check(run_of(0, 30), plan=off)
    assert (result.exit_code, "yields no rule" in result.notes[0]) == (0, True)


def test_a_config_says_when_it_holds_no_rule_and_refuses_another_tools(check, tmp_path):
    (config := tmp_path / "load.yaml").write_text("testId: shop")
    assert "holds no rule" in check(run_of(0, 1), config=config).notes[0]
    config.write_text("reporting:\n- module: passfail\n  criteria:\n  - fail>5%, continue as failed")
    with pytest.raises(loadfuse.InputError, match=r"Taurus's criteria\. Write them under a top-level rules"):
        check(run_of(0, 1), config=config)


def test_codes_that_a_spreadsheet_made_into_decimals(check):
    assert check(run_of(0, 1, code="500.0"), rules="count(5xx) > 9").exit_code == 3


def test_engines_that_are_named_without_a_port(check):
    both = [replace(it, thread=f"load-gen-{host}-{it.thread}") for host in "ab" for it in run_of(0, 5)]
    result = check(both, rules="max(active_threads) < 6")
    assert (result.exit_code, list(result.engines)) == (0, ["load-gen-a", "load-gen-b"])


def test_summed_rows_show_the_detector_one_requests_time(check):
    counts = [20 if second < 150 else 100 for second in range(200)]
    rows = [f"{T0 + 1000 * at},{50 * count},a,,true,{count},{count},0\n" for at, count in enumerate(counts)]
    header = "timeStamp,elapsed,label,responseCode,success,allThreads,SampleCount,ErrorCount\n"
    assert check(header + "".join(rows), rules="count(anomalies) > 0").exit_code == 0


@pytest.mark.parametrize(
    ("rule", "status"), [("count(error) > 0, stop", "stopped"), ("b: count(error) > 0, stop", "incomplete")]
)
def test_a_result_that_is_not_a_whole_runs_is_no_baseline(rule, status, check, tmp_path):
    check(run_of(0, 5, 5), rules=rule, json=tmp_path / "earlier.json")
    with pytest.raises(loadfuse.InputError, match=f"baseline's run is {status}"):
        check(run_of(0, 5), baseline=tmp_path / "earlier.json")


def test_a_name_that_two_share_is_compared_with_each_in_a_baseline(check, tmp_path):
    def logins(wait_ms):
        return [transaction("Login", at, wait_ms, [Sample("Login", at, 50)]) for at in range(0, 9000, 900)]

    check(logins(100), json=tmp_path / "earlier.json")
    rule = "Login: change(avg(response_time_ms)) > 20%"
    assert [
        check(logins(ms), baseline=tmp_path / "earlier.json", rules=rule).exit_code for ms in (100, 200)
    ] == [0, 3]


@pytest.mark.parametrize(("samplers", "requests"), [(["Home"], 11), (["Home", "Home-0", "Home-1"], 13)])
def test_the_plan_tells_sub_results_that_took_no_time_from_requests(samplers, requests, check):
    redirect = Sample("Home", 2000, 0, [Sample(f"Home-{hop}", 2000, 0) for hop in range(2)])
    plan = plans.plan(plans.group(*(plans.get(label=name) for name in samplers), threads=3, seconds=2))
    assert check([*run_of(0, 1), redirect], plan=plan).total.count == requests


def test_a_transaction_in_which_nothing_ran_stands_for_no_request(check):
    assert check([*run_of(0, 1), transaction("Buy", 2000, 0, idle=6, size=0)]).total.count == 10
    assert check([*run_of(0, 1), *parents(5, elapsed=0, failing=1)], rules=ERRORS).exit_code == 3


def test_a_request_that_seems_to_outlast_its_parent_was_saved_all_the_same(check):
    visits = [transaction("Buy", at, 1300, [Sample("Pay", at + 1292, 9)]) for at in (0, 2000)]
    assert check(visits).total.count == 2
