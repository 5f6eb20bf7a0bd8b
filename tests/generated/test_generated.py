import pytest

from tests.generated.trial import try_plan
from tests.support.jmeter import NO_SSL, Server


@pytest.mark.parametrize("seed", range(6))
def test_every_way_in_agrees_with_what_was_served(seed, bare_home, equipped_home, tmp_path, cleanup):
    cleanup.callback((server := Server(bare_home, tmp_path / "engine", NO_SSL)).kill)
    homes = {"stock": equipped_home, "run": bare_home}
    assert try_plan(seed, tmp_path / "trial", homes, server.ready()).wrongs == []
