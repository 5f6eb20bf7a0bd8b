import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from loadfuse.jmeter.fetch import fetch_jmeter
from loadfuse.jmeter.home import fetched_home
from loadfuse.jmeter.install import install
from tests.support.jmeter import LOOPBACK, NO_SSL, WAYS, Run, Server, copy_home, wait_until
from tests.support.service import Service, healthy


@pytest.fixture(scope="session")
def bare_home():
    """JMeter without the jar."""
    fetch_jmeter(fetched_home())
    return fetched_home()


@pytest.fixture(scope="session")
def equipped_home(bare_home, tmp_path_factory):
    home = copy_home(bare_home, tmp_path_factory.mktemp("jmeter") / "home")
    install(home)
    return home


@pytest.fixture(scope="session")
def faked_clock():
    """The environment in which libfaketime shifts a process's wall clock, and no other clock."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if not library and "CI" not in os.environ:
        pytest.skip("libfaketime is not installed")
    return {
        "LD_PRELOAD": str(library),
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",
    }


@pytest.fixture(params=WAYS)
def way(request):
    return request.param


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(cleanup):
    return lambda behaviour=healthy: cleanup.enter_context(Service(behaviour))


@pytest.fixture
def start(bare_home, equipped_home, tmp_path, cleanup):
    """Starts a plan against a service. `loadfuse run` gets a JMeter without the jar."""

    def start_run(way, plan, service=None, *options, home=None, folder=None, **more):
        home = home or (equipped_home if way == "stock" else bare_home)
        run = Run(way, home, folder or tmp_path, plan, *options, port=service.port if service else 0, **more)
        cleanup.callback(run.kill)
        return run

    return start_run


@pytest.fixture(scope="module")
def servers(bare_home, tmp_path_factory):
    with ExitStack() as stack:
        pair = [Server(bare_home, tmp_path_factory.mktemp("servers") / "one", NO_SSL) for _ in range(2)]
        for server in pair:
            stack.callback(server.kill)
        yield [server.ready() for server in pair]


@pytest.fixture
def control(start):
    def start_controller(way, test, service, servers, *options, security=(NO_SSL,)):
        wait_until(lambda: all(server.ready().is_idle() for server in servers), "idle servers")
        hosts = ",".join(server.host for server in servers)
        remote = "-R", hosts, f"-Gport={service.port}", *security
        return start(way, test, service, *remote, *options, jvm_options=[LOOPBACK])

    return start_controller


def pytest_collection_modifyitems(items):
    for item in items:
        if "bare_home" in item.fixturenames:
            item.add_marker("jmeter")
