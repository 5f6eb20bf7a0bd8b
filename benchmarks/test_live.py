"""Real JMeter: what the guard costs the load, and how soon it stops it."""

import json
import os
import re
import shutil
import statistics
import subprocess
import time
from datetime import datetime
from pathlib import Path

import psutil
import pytest

from benchmarks import peers, workloads
from loadfuse.jmeter.home import LAUNCHER, own_jar
from loadfuse.jmeter.install import install
from tests.support.jmeter import LOADFUSE, Process, copy_home, wait_until
from tests.support.plans import autostop, element, get, group, plan, think
from tests.support.service import Answer, turns

GUARD = autostop(avg_response_time=2000, avg_response_time_length=10, error_rate=10, error_rate_length=5)
# What JMeter's launch script gives its JVM, as `loadfuse run` does by default
JVM = ["-Xms1g", "-Xmx1g", "-XX:MaxMetaspaceSize=256m", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=100"]


def null_sampler(label="request-0"):
    return element("org.loadfuse.NullSampler", "TestBeanGUI", label)


@pytest.fixture(scope="module")
def homes(bare_home, scratch):
    """By listener: JMeter homes that know the sampler that does nothing."""
    classes, _ = peers.java_parts(scratch, bare_home)
    made = {}
    for name, jars in {"none": [], "stock": [], "original": peers.original_autostop(scratch)}.items():
        if jars is not None:
            made[name] = copy_home(bare_home, scratch / f"jmeter-{name}")
            sampler = ["-C", classes, "org/loadfuse/NullSampler.class"]
            subprocess.run(["jar", "cf", made[name] / "lib" / "null-sampler.jar", *sampler], check=True)
            for jar in jars:
                shutil.copy(jar, made[name] / "lib" / "ext")
    install(made["stock"])
    return made | {"run": made["none"]}


@pytest.fixture
def launch(homes, tmp_path, cleanup):
    def launch_jmeter(listener, *children, options=()):
        (tmp_path / "plan.jmx").write_text(plan(*children))
        command = ["java", *JVM, "-jar", homes[listener] / LAUNCHER, "-n"]
        if listener == "run":
            command = [*LOADFUSE, "run", "--jmeter-home", homes["run"]]
        quiet = "-t", "plan.jmx", "-Jsummariser.name=", "-Jloadfuse.json=result.json"
        process = Process([*command, *quiet, *options], tmp_path, {"HEAP": "", "JVM_ARGS": ""})
        cleanup.callback(process.kill)
        return process

    return launch_jmeter


def logged_at(folder, text):
    lines = [line for line in (folder / "jmeter.log").read_text().splitlines() if text in line]
    return [datetime.strptime(line[:23], "%Y-%m-%d %H:%M:%S,%f").timestamp() for line in lines]


def result_in(folder):
    return json.loads((folder / "result.json").read_text())


@pytest.mark.parametrize("threads", [1, 2, 64])
def test_work_on_a_sampler_thread(threads, figure, scratch, bare_home):
    def measured(name, jars):
        path = os.pathsep.join([*map(str, jars), str(own_jar()), peers.java_parts(scratch, bare_home)[1]])
        options = (
            f"-t {threads} -f 2 -wi 10 -i 5 -w 1 -r 1 -prof gc -rf json -rff {name}.json -foe true".split()
        )
        subprocess.run(
            ["java", "-cp", path, "org.openjdk.jmh.Main", f"\\.{name}$", *options], cwd=scratch, check=True
        )
        (score,) = json.loads((scratch / f"{name}.json").read_text())
        return score["primaryMetric"]["score"], score["secondaryMetrics"]["gc.alloc.rate.norm"]["score"]

    ours_ns, allocated = measured("loadfuse", [])
    beside = f"{ours_ns:.1f} ns, {allocated:.1f} B"
    if not (jars := peers.original_autostop(scratch)):
        pytest.skip(f"the original is not to be had; loadfuse took {beside}")
    theirs_ns, _ = measured("original", jars)
    what = f"per sample over the original's, {threads} thread{'s' * (threads > 1)}"
    figure(what, ours_ns / theirs_ns, "x", at_most=0.5, beside=f"{beside}; original {theirs_ns:.1f} ns")


def test_top_rate(figure, launch, homes, tmp_path):
    threads, loops = 4, 2_000_000
    rates = {listener: [] for listener in homes}
    for _ in range(5):
        for listener, own in rates.items():
            load = group(null_sampler(), threads=threads, loops=loops, seconds=300)
            assert launch(listener, load, "" if listener == "none" else GUARD).wait().code == 0
            took_s = max(logged_at(tmp_path, "Thread finished")) - min(logged_at(tmp_path, "Thread started"))
            own.append(threads * loops / took_s)
            assert (
                listener in ("none", "original") or result_in(tmp_path)["total"]["count"] == threads * loops
            )
    rate = {listener: statistics.median(own) for listener, own in rates.items()}
    for way in ("stock", "run"):
        beside = ", ".join(
            f"{name} {rate[name] / 1e6:.2f} M/s" for name in (way, "original", "none") if name in rate
        )
        reference = "original" if "original" in rate else "none"
        figure(
            f"top rate, {way}, over that with {reference}",
            rate[way] / rate[reference],
            "x",
            at_least=1,
            beside=beside,
        )


def five_thousand_a_second(seconds):
    return group(
        *(null_sampler(f"request-{number}") for number in range(100)), think(10), threads=51, seconds=seconds
    )


def guard_cpu_s(process):
    """Of the child, and of loadfuse's own threads in JMeter."""
    own = [
        thread.user_time + thread.system_time
        for thread in psutil.Process(process.process.pid).threads()
        if Path(f"/proc/{process.process.pid}/task/{thread.id}/comm").read_text().startswith("loadfuse ")
    ]
    return sum(own) + sum(sum(child.cpu_times()[:2]) for child in process.children())


def test_cpu(way, figure, launch, tmp_path):
    process = launch(way, five_thousand_a_second(130), autostop(rules="\n".join(workloads.FIFTY_RULES)))
    wait_until(lambda: "in force" in process.output, "the start")
    time.sleep(60)
    before_s = guard_cpu_s(process)
    time.sleep(60)
    share = (guard_cpu_s(process) - before_s) / 60
    assert process.wait().code == 0
    rate = result_in(tmp_path)["total"]["requests_per_sec"]
    figure(
        f"CPU, {way}: 100 labels, 50 rules",
        100 * share,
        "% of a core",
        at_most=2,
        beside=f"{rate:,.0f} samples/s",
    )


def test_delay_to_the_stop(way, figure, launch, tmp_path):
    rules, delays_ms = "\n".join([*workloads.FIFTY_RULES, "count(requests) > 9000, stop"]), []
    for _ in range(20):
        assert launch(way, five_thousand_a_second(60), autostop(rules=rules)).wait().code == 4
        (stopped_at,) = logged_at(tmp_path, "Auto-shutdown test")  # logged just after the request to stop
        delays_ms.append(1000 * stopped_at - result_in(tmp_path)["stop"]["at_ms"])
    beside = f"median {statistics.median(delays_ms):.0f} ms"
    figure(f"second's end to stop, {way}: worst of 20", max(delays_ms), "ms", at_most=250, beside=beside)


def test_start_up(figure, launch, tmp_path):
    waits = {"none": [], "stock": [], "run": []}
    for _ in range(9):
        for listener, own in waits.items():
            began = time.time()
            guard = GUARD if listener == "stock" else ""
            assert launch(listener, group(null_sampler(), threads=1, loops=1), guard).wait().code == 0
            own.append(logged_at(tmp_path, "Thread started")[0] - began)
    plain_s = statistics.median(waits.pop("none"))
    for way, own in waits.items():
        figure(
            f"start-up added, {way}",
            statistics.median(own) - plain_s,
            "s",
            at_most=0.6,
            beside=f"JMeter {plain_s:.2f} s",
        )


def test_twenty_million_samples_from_500_threads(way, figure, launch, tmp_path):
    samplers = [null_sampler(f"request-{number}") for number in range(10)]
    process = launch(way, group(*samplers, threads=500, loops=4000, seconds=600), GUARD).wait(600)
    result = result_in(tmp_path)
    assert (process.code, [label["count"] for label in result["labels"].values()]) == (0, [2_000_000] * 10)
    beside = f"{result['total']['requests_per_sec']:,.0f} samples/s"
    figure(f"20 M samples, 500 threads, {way}: counted", result["total"]["count"] / 1e6, "M", beside=beside)


@pytest.mark.slow
def test_ten_healthy_minutes_and_then_a_slowdown(figure, launch, serve, tmp_path):
    slow = Answer(delay_s=0.06)
    service = serve(turns(slow, 600, before=Answer(delay_s=0.02)))
    load = group(
        get("/home"), get("/search"), get("/pay"), get("/healthy"), think(100), threads=20, seconds=700
    )
    process = launch("stock", load, GUARD, options=[f"-Jport={service.port}"])
    wait_until(lambda: service.requests, "load")
    time.sleep(590)
    wait_until(lambda: any(answer == slow for _, _, answer in service.requests[-50:]), "the slowdown")
    false_alarms = len(re.findall("loadfuse: anomaly", process.output))
    wait_until(lambda: process.output.count("loadfuse: anomaly") > false_alarms, "the notification")
    figure("anomalies in ten healthy minutes", false_alarms, "", at_most=0)
    figure("  threefold slowdown notified after", time.time() - service.first_time(slow), "s")
    assert process.wait().code == 0
