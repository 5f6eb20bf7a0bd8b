"""Hunts for wrong verdicts: python3 dev.py hunt FIRST_SEED COUNT. The files of each find are kept."""

import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import Queue

from loadfuse.jmeter.home import fetched_home
from loadfuse.jmeter.install import install
from tests.generated.trial import INCOMPLETE, try_plan
from tests.support.jmeter import NO_SSL, Server, copy_home

WORKERS = 5  # a trial mostly waits


def hunt(seeds, folder):
    install(equipped := copy_home(fetched_home(), folder / "home"))
    homes, servers = {"stock": equipped, "run": fetched_home()}, Queue()

    def tried(seed):
        server = servers.get()
        try:
            trial = try_plan(seed, folder / str(seed), homes, server.ready())
        finally:
            servers.put(server)
        print(f"{seed}: {trial.case.fault or 'healthy'}", *trial.wrongs, sep="\n    WRONG ", flush=True)
        if not trial.wrongs:
            shutil.rmtree(folder / str(seed))
        return trial

    with ExitStack() as stack, ThreadPoolExecutor(WORKERS) as pool:
        for number in range(WORKERS):
            servers.put(server := Server(fetched_home(), folder / f"engine-{number}", NO_SSL))
            stack.callback(server.kill)
        return list(pool.map(tried, seeds))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    first, count = map(int, sys.argv[1:])
    trials = hunt(range(first, first + count), kept := Path(tempfile.mkdtemp(prefix="loadfuse-hunt-")))
    wrong, healthy = sum(bool(each.wrongs) for each in trials), [each for each in trials if each.is_healthy]
    withheld = sum(each.check_code == INCOMPLETE for each in healthy)
    print(f"{wrong} of {count} plans had a wrong verdict or count. Their files are in {kept}.")
    print(
        f"Under the default save settings, check left {withheld} of {len(healthy)} healthy plans incomplete."
    )
    sys.exit(bool(wrong))
