"""Plans whose results JMeter reports oddly, or not at all."""

import loadfuse
from tests.support.plans import (
    autostop,
    break_loop,
    get,
    group,
    loop,
    never,
    open_model,
    plan,
    post_process,
    script,
    tear_down,
    think,
    transaction,
)
from tests.support.service import DOWN, HANG, OK, Answer, turns


def test_transactions_that_are_cut_or_hollow_are_judged_by_their_requests(start, serve):
    def journey(*steps):
        return transaction("Journey", transaction("Login", *steps, parent=True), parent=True)

    # A group ends as soon as a pause would outlast it: here before a journey's first request, or after it.
    test = plan(
        group(journey(get("/", think(5000))), seconds=9, name="Before"),
        group(journey(get(), get("/", think(5000)), get("/", think(9000))), seconds=9, name="Midway"),
        group(
            transaction("Skipped", never(get())),
            transaction("Outer", transaction("Unheard", get()), parent=True),
            loops=2,
            name="Hollow",
        ),
        autostop(avg_response_time=4500),
    )
    rules = [
        "each(.): max(response_time_ms) > 4500",
        "Skipped: count(error) > 0",
        "Unheard: count(error) > 0",
    ]
    run = start("stock", test, serve(), "-Jloadfuse.rules=" + "\n".join(rules)).wait()
    assert (run.code, run.outcomes()) == (3, ["passed", "no_data", "no_data", "passed"])
    times = [int(row["elapsed"]) for row in run.rows if row["label"] == "Journey"]
    assert min(times) < 0 < 5000 <= max(times)

    saved = loadfuse.check(run.folder / "results.jtl", rules=rules)
    assert [rule.outcome for rule in saved.rules[:3]] == run.outcomes()[:3]
    assert {label: vars(figures) for label, figures in saved.labels.items()} == run.result["labels"]
    assert saved.notes == run.result["notes"]


def test_waits_whose_results_are_ignored_are_no_hang(start, serve, tmp_path):
    (tmp_path / "ignore.bsh").write_text("prev.setIgnore();")
    pacing = script("SampleResult.setIgnore(); Thread.sleep(7000);")
    long_poll = get("/poll", post_process(file="${__P(folder,.)}/ignore.bsh"))
    test = plan(
        group(get(), pacing, loops=1),
        group(get(), long_poll, loops=1, name="Polling"),
        autostop(avg_response_time=4500),
    )
    run = start("stock", test, serve(lambda path, _: Answer(delay_s=7) if path == "/poll" else OK)).wait()
    assert (run.code, run.result["total"]["count"]) == (0, 8)


def test_a_stop_ends_an_open_model_thread_group(start, serve):
    service = serve(turns(DOWN, 0))
    test = plan(
        open_model("rate(10/s) even_arrivals(60 s) rate(10/s)", get()),
        tear_down(get("/teardown")),
        autostop(error_rate=10, error_rate_length=2),
    )
    # Left to itself, JMeter lingers for a minute after any such group.
    run = start("stock", test, service, "-Jjmeterengine.force.system.exit=true").wait()
    assert (run.code, len(service.paths("/teardown"))) == (4, 1)


def test_a_sampler_that_is_only_sometimes_ignored_can_still_hang(start, serve):
    throttled = post_process('if (prev.getResponseCode().equals("429")) prev.setIgnore();')
    test = plan(group(get(), throttled, think(100)), autostop(avg_response_time=2500))
    run = start("stock", test, serve(turns(HANG, 3)), "-Jloadfuse.stop_grace=0").wait()
    assert (run.code, "no answer" in run.result["stop"]["evidence"]) == (4, True)


def test_a_parent_sample_counts_once_though_a_loop_in_it_is_broken(start, serve):
    order = transaction("Order", loop(5, get("/healthy"), break_loop()), get("/confirm"), parent=True)
    service = serve(turns(DOWN, 0, before=Answer(delay_s=0.02)))
    run = start("stock", plan(group(order, loops=3), autostop()), service).wait()
    assert [run.result["labels"]["Order"][name] for name in ("count", "errors")] == [12, 12]
    saved = loadfuse.check(run.folder / "results.jtl")
    assert (saved.total.count, "/confirm" in saved.labels) == (12, False)
    assert (saved.exit_code, '"Order" only up to a Break or Continue' in saved.headline) == (5, True)
