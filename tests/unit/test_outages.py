"""Jobs in many threads share one view of which nodes have gone."""

import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.command import Result
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm import outages


class SlowSinfo:
    dead = "node2\n"

    def run(self, *argv):
        time.sleep(0.05)
        return Result(argv, 0, self.dead if "--dead" in argv else "", "")


def dead_later(monkeypatch, dead):
    """What four jobs are told at once, a minute after node2 had missed a message."""
    clock, sinfo = SimpleNamespace(monotonic=lambda: 100), SlowSinfo()
    monkeypatch.setattr(outages, "time", clock)
    watch = outages.Outages(sinfo)
    assert not watch.any_dead(["node2"])
    clock.monotonic, sinfo.dead = lambda: 160, dead
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(watch.any_dead, [["node2"]] * 4))


def test_a_node_that_stays_silent_is_dead(monkeypatch):
    assert any(dead_later(monkeypatch, "node2\n"))


def test_a_node_that_came_back_is_not_dead_while_slurm_is_being_asked(monkeypatch):
    assert dead_later(monkeypatch, "") == [False] * 4
