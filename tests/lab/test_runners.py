"""The real schedulers keep the runners' contract, and are asked what the stand-in replays."""

import json
import os
from itertools import groupby

import pytest

from tests.replay import contract
from tests.replay.command import is_question

IMAGE = os.environ.get("CLUSTERPROOF_PBS_IMAGE")
NEEDS_PBS = pytest.mark.skipif(not IMAGE, reason="set CLUSTERPROOF_PBS_IMAGE to an image with OpenPBS; see docs/pbs.md")


def orders(entries):
    return [(entry["argv"], entry["rc"], entry["err"]) for entry in entries if not is_question(entry["argv"])]


@pytest.mark.parametrize("scheduler", ["Slurm", pytest.param("PBS", marks=NEEDS_PBS)])
def test_the_stand_in_replays_what_the_real_scheduler_does(bench, scheduler):
    """With CLUSTERPROOF_RECORD=1 it writes the transcript anew."""
    bench.up(nodes=3, **{"pbs": IMAGE, "sockets": 1} if scheduler == "PBS" else {})
    folder = bench.lab.folder / "shared/visit"
    contract.prepare(folder, scheduler, "/usr/bin/python3", seen_as="/shared/visit")
    (folder / "real").write_text("/opt/pbs/bin" if scheduler == "PBS" else "/usr/bin")
    (folder / "transcript.json").write_text("[]")
    bench.sh("cd /shared/visit; ln -sf /opt/pbs/bin/pbsdsh bin/; chmod -R a+rwX .")

    results = bench.sh(
        f"python3 -B /shared/visit/visit.py {scheduler}", user="alice" if scheduler == "PBS" else "admin"
    )

    contract.assert_kept(scheduler, json.loads(results))
    entries, saved = json.loads((folder / "transcript.json").read_text()), contract.transcript_of(scheduler)
    if os.environ.get("CLUSTERPROOF_RECORD"):
        saved.write_text(json.dumps([entry for entry, _ in groupby(entries)], indent=1) + "\n")
    assert orders(entries) == orders(json.loads(saved.read_text()))
