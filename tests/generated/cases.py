"""Seeded plans of many shapes, each with one fault or none, and the service that goes with them."""

import itertools
import random

from tests.support import plans
from tests.support.service import HANG, Answer

# The run is bad, though every request may have been judged.
UNDELIVERED = ("crash", "no data file", "no include", "error stops test", "errors stop threads", "hang")
FAULTS = ("errors", "assertion", "transaction assertion", *UNDELIVERED)
FILES = {
    "all.xml": {"xml": True, "sub_results": True},
    "outer.xml": {"xml": True, "sub_results": False},
    "outer.csv": {"xml": False, "sub_results": False},
}
_THIRD_PASS = "${__jexl3(${__counter(TRUE)} > 2)}"
_FETCH = 'new java.net.URL("http://127.0.0.1:${{__P(port)}}{}").openStream().close();'


def behaviour():
    """Paths that begin with /aside are redirects, resources and ignored results, so no requests."""
    turns = itertools.count()

    def answer(path, _):
        kind = path.split("/")[1]
        if kind == "redirect":
            return Answer(302, 0.004, headers={"Location": "/aside/hop"})
        if kind == "hang" and next(turns) > 3:
            return HANG
        fails = kind == "down" or (kind == "once" and next(turns) == 4)
        body = {"page": 'ok <img src="/aside/a.png"><img src="/aside/b.png">', "wrong": "no"}.get(kind, "ok")
        return Answer(500 if fails else 200, 0.004, body)

    return answer


class Case:
    """`folder` gets the files that the plan reads."""

    def __init__(self, seed, folder):
        self._chance = chance = random.Random(seed)
        self._folder, self._numbers = folder, itertools.count(1)
        self._shared = []
        self.fault = chance.choice(FAULTS) if chance.random() < 0.5 else None
        self.limit_pct = 50 if self.fault in UNDELIVERED else 1
        self.has_parent_samples = self.has_broken_parents = False
        is_consecutive = chance.random() < 0.15
        groups = [self._healthy_group(is_consecutive) for _ in range(chance.choice([1, 1, 2, 3]) - 1)]
        groups.insert(chance.randint(0, len(groups)), self._main_group(is_consecutive))
        for phase in (plans.set_up, plans.tear_down):
            if chance.random() < 0.2:
                groups.append(phase(self._request()))
        writers = [plans.result_file(name, **settings) for name, settings in FILES.items()]
        self.plan = plans.plan(*groups, *self._shared, plans.autostop(), *writers, consecutive=is_consecutive)

    def _main_group(self, is_consecutive):
        chance, fault = self._chance, self.fault
        if fault is None:
            return self._healthy_group(is_consecutive, must_sample=True)
        length = chance.choice([{"seconds": 60}, {"seconds": None, "loops": 300}])
        short, on_error, steps = {"seconds": None, "loops": 3}, "continue", self._steps(2)
        if fault == "errors":
            faulty, length = self._wrapped(self._get("down")), short
        elif fault == "assertion":
            faulty, length = self._wrapped(self._get("wrong", plans.body_contains("ok"))), short
        elif fault == "transaction assertion":
            faulty, length = (
                [self._transaction(self._get("ok"), plans.failing_transactions(), parent=True)],
                short,
            )
        elif fault == "crash":
            error = chance.choice(["OutOfMemoryError", "NoClassDefFoundError", "StackOverflowError"])
            faulty = self._wrapped(self._get("ok", plans.throws(error)))
        elif fault == "no data file":
            faulty = [plans.csv_data(self._folder / "absent.csv", "user"), self._request()]
        elif fault == "no include":
            faulty, length = [self._request(), plans.include(self._folder / "absent.jmx")], short
        elif fault == "hang":
            faulty, length = self._wrapped(self._get("hang")), {"seconds": None, "loops": 9}
        else:
            target = "test" if fault == "error stops test" else "thread"
            script = f"if (!prev.isSuccessful()) prev.setStop{target.title()}(true);"
            actions = [
                plans.stop_on_error(target),
                plans.post_process(script),
                plans.after_an_error(plans.stop(target)),
            ]
            action = chance.choice([*actions, ""])
            on_error = "continue" if action else f"stop{target}"
            # A handler hears nothing of a parent sample's requests unless it sits under them.
            under, after = ("", action) if "IfController" in action else (action, "")
            failing = self._get("once" if target == "test" else "down", under)
            faulty = [self._request(), *self._wrapped(failing, after)]
        name = f"Faulty {next(self._numbers)}"
        steps = [*faulty, *steps] if chance.random() < 0.5 else [*steps, *faulty]
        return plans.group(*steps, threads=chance.randint(1, 3), name=name, on_error=on_error, **length)

    def _healthy_group(self, is_consecutive, must_sample=False):
        chance, name = self._chance, self._chance.choice(["Users", "Log-in", f"Group {next(self._numbers)}"])
        steps, threads = [*self._wrapped(self._request()), *self._steps(3)], chance.randint(1, 3)
        kinds = ["loops", "loops", "timed", "timed", "data runs out", *["open"] * (not is_consecutive)]
        kinds += ["stops itself"] if must_sample else ["no threads", "no sampler"]
        kind = chance.choice(kinds)
        if kind == "open":
            schedule = f"rate(4/s) {chance.choice(['even', 'random'])}_arrivals(2 s) rate(4/s) pause(4 s)"
            return plans.open_model(schedule, *self._wrapped(self._get("ok")), name=name)
        length = {"seconds": None, "loops": chance.randint(1, 4)}
        if kind == "timed":
            length = {"seconds": chance.randint(1, 2), "delay": chance.choice([0, 0, 1])}
            steps.append(plans.think(chance.choice([20, 150])))
        elif kind == "data runs out":
            (data := self._folder / f"data-{next(self._numbers)}.csv").write_text("ann\nbob\ncy\ndi\n")
            steps, length = [plans.csv_data(data, "user", runs_out=True), *steps], {"seconds": 60}
        elif kind == "stops itself":
            last = self._get("ok") + plans.stop(chance.choice(["test", "thread"]))
            steps = [*steps, chance.choice([last, plans.when(_THIRD_PASS, last)])]
            length = {"seconds": 60}
        elif kind == "no sampler":
            steps, length = [plans.never(*steps)], {"seconds": None, "loops": 2}
        threads = 0 if kind == "no threads" else threads
        on_error = chance.choice(["continue", "continue", "startnextloop", "stopthread", "stoptest"])
        return plans.group(
            *steps, threads=threads, name=name, on_error=on_error, ramp_up=chance.choice([0, 0, 1]), **length
        )

    def _steps(self, depth, in_parent=False):
        return [self._step(depth, in_parent) for _ in range(self._chance.randint(1, 3 if depth > 1 else 2))]

    def _step(self, depth, in_parent):
        chance = self._chance
        kinds = {
            "request": 10,
            "pause": 1,
            "plain": 2,
            "parent": 2,
            "loop": 2,
            "if": 2,
            "module": 1,
            "include": 1,
            "share": 1,
            "one of": 1,
        }
        (kind,) = chance.choices(list(kinds), list(kinds.values())) if depth else ("request",)
        if kind in ("request", "pause"):
            return self._request() if kind == "request" else plans.pause(chance.choice([5, 40]))
        inside = self._steps(depth - 1, in_parent or kind == "parent")
        if kind in ("plain", "parent"):
            return self._transaction(*inside, parent=kind == "parent")
        if kind == "share":
            return plans.share(chance.choice([30, 50, 100]), *inside, per_thread=chance.random() < 0.5)
        if kind == "one of":
            return plans.one_of(*inside)
        if kind == "if":
            return plans.when(chance.choice(["true", "true", "false"]), *inside)
        if kind == "loop":
            if chance.random() < 0.4:
                jump = chance.choice([plans.break_loop, plans.continue_loop])()
                inside.insert(chance.randint(1, len(inside)), jump)
                self.has_broken_parents |= in_parent
            return plans.loop(chance.randint(1, 3), *inside)
        fragment = plans.fragment(name := f"Fragment {next(self._numbers)}", *inside)
        if kind == "module":
            self._shared.append(fragment)
            return plans.module(name)
        if "ModuleController" in fragment:  # JMeter does not resolve one in an included plan
            return plans.controller(name, *inside)
        (file := self._folder / f"{name}.jmx").write_text(plans.plan(fragment))
        return plans.include(file)

    def _wrapped(self, *steps):
        """In up to two transactions, of either kind."""
        for _ in range(self._chance.choice([0, 0, 1, 1, 2])):
            steps = [self._transaction(*steps, parent=self._chance.random() < 0.5)]
        return list(steps)

    def _transaction(self, *children, parent):
        self.has_parent_samples |= parent
        # Now and then it has the name of the request that was made last.
        number = next(self._numbers)
        name = f"Step {number - 1}" if self._chance.random() < 0.15 else f"Visit {number}"
        return plans.transaction(name, *children, parent=parent)

    def _get(self, kind, *children, **options):
        number = next(self._numbers)
        return plans.get(f"/{kind}/{number}", *children, label=f"Step {number}", **options)

    def _request(self):
        kinds = {
            "plain": 8,
            "redirect": 2,
            "page": 2,
            "checked": 2,
            "timer": 2,
            "script": 1,
            "blank": 1,
            "ignored": 1,
        }
        (kind,) = self._chance.choices(list(kinds), list(kinds.values()))
        if kind in ("script", "blank"):
            number = next(self._numbers)
            fetch, label = _FETCH.format(f"/script/{number}"), f"Script {number}"
            return (
                plans.script(fetch, label)
                if kind == "script"
                else plans.blank_with_sub_result(label, first=fetch)
            )
        if kind == "ignored":
            return self._get("ok") + self._get("aside", plans.post_process("prev.setIgnore();"))
        children = {"checked": [plans.body_contains("ok")], "timer": [plans.think(30)]}.get(kind, [])
        return self._get(kind if kind in ("redirect", "page") else "ok", *children, embedded=kind == "page")
