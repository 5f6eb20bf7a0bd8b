"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from functools import partial, reduce
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from loadfuse.errors import InputError, Place
from loadfuse.startup import tune_process
from loadfuse.version import __version__

if TYPE_CHECKING:
    from loadfuse.config.resolver import UserInput

BAD_INPUT = 2
INTERRUPTED = 130
LONG_READ_BYTES = 50_000_000

Command = TypeVar("Command", bound=Callable[..., None])
_RULE = '"p95(response_time_ms) > 800"'
_HELP = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
_PATH = click.Path(path_type=Path)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        tune_process()
        try:
            return super().invoke(ctx)
        except InputError as problem:
            message = str(problem)
        except BrokenPipeError:
            raise
        except OSError as problem:
            message = f"{problem.filename}: {problem.strerror}." if problem.filename else str(problem)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        click.echo(f"loadfuse: {message}", err=True)
        sys.exit(BAD_INPUT)


@click.group(cls=_Commands, context_settings=_HELP)
@click.version_option(__version__, message="loadfuse %(version)s")
def main() -> None:
    """A fuse for JMeter load tests: stops a run that has gone bad, fails the build when a run misses its
    criteria, and points at what behaved abnormally.

    \b
    Exit status: 0 passed, 1 JMeter failed, 2 bad input, 3 failed, 4 stopped, 5 incomplete.
    """


def _with(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def _only_one(_: click.Context, __: click.Parameter, values: Sequence[str]) -> str | None:
    if len(values) > 1:
        raise click.BadParameter("it is given twice, and only one can count. Give it once.")
    return values[0] if values else None


def _switch(name: str, setting: str, value: str, text: str) -> Callable[[Command], Command]:
    return click.option(name, setting, flag_value=value, default=None, help=text)


def _choice(name: str, choices: list[str], text: str) -> Callable[[Command], Command]:
    return click.option(name, type=click.Choice(choices), default=choices[0], help=text)


_path_option = partial(click.option, type=_PATH, metavar="FILE")
_single_option = partial(click.option, multiple=True, callback=_only_one)
_file_option = partial(_single_option, metavar="FILE")
_repeated_option = partial(click.option, multiple=True)
_judging_options = _with(
    _repeated_option(
        "--rule", "rules", metavar="TEXT", help=f"A bad condition, such as {_RULE}. Repeatable."
    ),
    _file_option(
        "--config",
        help="Rules and settings in YAML; an Azure Load Testing config works as it is.",
    ),
    _file_option("--baseline", help="An earlier result JSON or JTL, for change(...) rules and deltas."),
    _file_option("--json", help="Write the result as JSON."),
    _file_option("--junit", help="Write a JUnit report, with one case per rule."),
    _file_option("--markdown", help="Write a summary for a pull request."),
    _file_option("--html", help="Write a report with charts that opens offline."),
    _switch(
        "--allow-unjudged",
        "allow_unjudged",
        "true",
        "Pass even if a rule could not be judged, or the load fell short.",
    ),
    _switch("--no-auto-stop", "auto_stop", "false", "Turn off Azure's auto stop (90 % errors over 60 s)."),
    click.option(
        "--anomalies", metavar="on|off|both", help="Anomaly detection; both adds the harmless direction."
    ),
    _repeated_option(
        "-J",
        "--jmeterproperty",
        "definitions",
        metavar="NAME=VALUE",
        help="A JMeter property; loadfuse.NAME gives any setting.",
    ),
)
_reading_options = _with(
    _choice("--timestamps", ["start", "end"], "What the timeStamp column marks."),
    _choice("--count", ["requests", "dashboard"], "dashboard also counts redirects and embedded resources."),
    _single_option(
        "--run", metavar="N|last|all", help="Which of several appended runs. The last by default."
    ),
)
_HOME_HELP = "Else JMETER_HOME, jmeter on the PATH, or the fetched one."
_jmeter_home_option = _path_option("--jmeter-home", metavar="DIR", help=_HOME_HELP)


def _given(rules: Sequence[str], definitions: Sequence[str], **options: str | None) -> "UserInput":
    from loadfuse.config.resolver import UserInput
    from loadfuse.config.settings import Given, check_definitions

    check_definitions([f"-J{definition}" for definition in definitions])
    written = [Given(rule, Place("--rule")) for rule in rules]
    chosen = {name: Given(text, Place(f"--{name}")) for name, text in options.items() if text is not None}
    return UserInput(written, chosen, dict(definition.partition("=")[::2] for definition in definitions))


class _PassingThrough(click.Command):
    """Leaves JMeter's options whole. Click would take the `t` in `-Dtimeout=5` for `-t`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = self.get_params(ctx)
        takes_value = {name: not getattr(each, "is_flag", False) for each in options for name in each.opts}
        ours, jmeters, remaining = [], [], iter(args)
        for argument in remaining:
            name = argument.partition("=")[0]
            if argument == "-nt":
                ours.append("-t")
                ours += islice(remaining, 1)
            elif argument in takes_value:
                ours += [argument, *islice(remaining, takes_value[argument])]
            elif name in takes_value or argument.startswith(("-J", "-t")):
                ours.append(argument)
            elif len(name) > 4 and name[0] == "-" and (near := get_close_matches(name, takes_value, 1, 0.85)):
                raise click.NoSuchOption(name, possibilities=near, ctx=ctx)
            elif argument not in ("-n", "--nongui", "--"):
                jmeters.append(argument)
        return super().parse_args(ctx, [*ours, *(["--", *jmeters] if jmeters else [])])


@main.command(cls=_PassingThrough)
@_path_option(
    "-t", "--testfile", "plan", required=True, metavar="PLAN", help="The plan. It is never changed."
)
@_judging_options
@_jmeter_home_option
@_path_option("--handover", hidden=True)
@click.argument("jmeter_options", nargs=-1)
def run(
    plan: Path, jmeter_home: Path | None, handover: Path | None, jmeter_options: Sequence[str], **options: Any
) -> None:
    """Run a plan in headless JMeter, and judge it live.

    Needs no installed jar and no element in the plan. Other options, such as -l, -e, -o and -R, go to JMeter.
    """
    from loadfuse.commands.handover import Handover
    from loadfuse.commands.run import run_plan

    arguments = [*(f"-J{definition}" for definition in options["definitions"]), *jmeter_options]
    try:
        run_plan(plan, _given(**options), arguments, jmeter_home, Handover(handover))
    except InputError as problem:
        Handover(handover).on_refusal(problem)
        raise


@main.command()
@click.argument("results", nargs=-1, required=True, metavar="JTL...")
@_path_option(
    "--plan",
    multiple=True,
    callback=_only_one,
    help="The run's plan: its load is checked, and its AutoStop elements give rules.",
)
@_judging_options
@_reading_options
def check(
    results: Sequence[str], plan: Path | None, timestamps: str, count: str, run: str | None, **options: Any
) -> None:
    """Judge saved results: CSV or XML, gzipped or not, or - for standard input. Needs no Java."""
    from loadfuse.commands.check import check_files
    from loadfuse.results.options import ReadOptions, chosen_run
    from loadfuse.writing import STANDARD_OUTPUT

    with _progress_bar(results) as progress:
        reading = ReadOptions(timestamps, count, progress, chosen_run(run))
        result, settings, output = check_files(results, _given(**options), plan, reading)
    _echo("\n".join(output.print), err=STANDARD_OUTPUT in settings.reports.values())
    for failure in output.errors:
        click.echo(f"loadfuse: {failure}", err=True)
    sys.exit(result.exit_code)


@main.command()
@click.argument("results", nargs=-1, required=True, metavar="JTL...")
@_path_option("-o", "--output", help="Write the config to this new file, not to standard output.")
@_reading_options
def suggest(
    results: Sequence[str], output: Path | None, timestamps: str, count: str, run: str | None
) -> None:
    """Write a config of stop and fail rules with headroom, from a healthy run's results."""
    from loadfuse.commands.suggest import suggest_config
    from loadfuse.results.options import ReadOptions, chosen_run

    if output and output.exists():
        raise InputError(f"{output} exists already. Choose a new file, or remove it first.")
    config = suggest_config(results, ReadOptions(timestamps, count, run=chosen_run(run))).encode()
    if output:
        output.write_bytes(config)
        click.echo(f"Wrote {output}. Use it with: --config {output}")
    else:
        click.echo(config, nl=False)


@main.command()
@click.argument("folder", type=_PATH, metavar="DIR")
def install(folder: Path) -> None:
    """Put the jar into a JMeter home, so that a stock jmeter and its GUI use loadfuse."""
    from loadfuse.jmeter import home, install

    jmeter = home.checked_home(folder)
    install.install(jmeter)
    click.echo(f"Installed {install.installed_jar(jmeter)}, which will run {sys.executable}.")


@main.command()
@click.argument("folder", type=_PATH, metavar="DIR")
def uninstall(folder: Path) -> None:
    """Take the jar out of a JMeter home."""
    from loadfuse.jmeter import home, install

    jmeter = home.checked_home(folder)
    was_there = install.uninstall(jmeter)
    click.echo(f"Removed loadfuse from {jmeter}." if was_there else f"loadfuse is not in {jmeter}.")


@main.command()
@click.argument("folder", type=_PATH, metavar="[DIR]", required=False)
def fetch_jmeter(folder: Path | None) -> None:
    """Build a JMeter home from Maven Central. Without DIR, `run` and `demo` will find it."""
    from loadfuse.jmeter import fetch, home

    folder = folder or home.fetched_home()
    state = "is now" if fetch.fetch_jmeter(folder) else "was already"
    click.echo(f"JMeter {state} in {folder}. Start it with: java -jar {folder / home.LAUNCHER}")


@main.command()
@_jmeter_home_option
def doctor(jmeter_home: Path | None) -> None:
    """Check the set-up, and say how to mend it."""
    from loadfuse.jmeter.doctor import examine

    findings = examine(jmeter_home)
    for finding in findings:
        click.echo(f"{finding.mark:<8} {finding.text}")
    sys.exit(BAD_INPUT if any(finding.mark == "PROBLEM" for finding in findings) else 0)


@main.command()
@_jmeter_home_option
@_path_option("--html", help="Also write the HTML report.")
def demo(jmeter_home: Path | None, html: Path | None) -> None:
    """Watch the fuse blow: real JMeter against a built-in service that falls over."""
    from loadfuse.commands.demo.driver import run_demo

    sys.exit(run_demo(jmeter_home, html))


def _echo(text: str, *, err: bool) -> None:
    """A label that the terminal's encoding lacks must not cost the verdict."""
    encoding = (sys.stderr if err else sys.stdout).encoding or "ascii"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)


@contextmanager
def _progress_bar(paths: Sequence[str]) -> Iterator[Callable[[float], None]]:
    files = filter(Path.is_file, map(Path, paths))
    size = sum(path.stat().st_size * (10 if path.suffix == ".gz" else 1) for path in files)
    hidden = size < LONG_READ_BYTES or not sys.stderr.isatty()
    with click.progressbar(length=100, label="Judging", file=sys.stderr, hidden=hidden) as bar:
        yield lambda share: bar.update(int(100 * share) - bar.pos)
