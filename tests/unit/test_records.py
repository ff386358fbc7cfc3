"""What a run keeps on the submit host."""

import os
import time

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils import handover, journal
from ansible_collections.clusterproof.hpc.plugins.module_utils.command import ClusterError


def test_a_damaged_journal_is_named_and_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "folder", lambda: str(tmp_path))
    (tmp_path / "run.1.jsonl").write_text("junk\n")

    with pytest.raises(ClusterError, match=r"run\.1\.jsonl is damaged"):
        list(journal.of_dead_runs("lab"))
    assert (tmp_path / "run.1.jsonl").exists()


def test_only_an_answer_that_nobody_claimed_for_an_hour_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(handover, "PREFIX", f"{tmp_path}/run-")
    for name, age in (("old", 3700), ("recent", 3500)):
        handover.keep({}, handover.PREFIX + name, wait=False)
        os.utime(handover.answer_path(handover.PREFIX + name), (time.time() - age,) * 2)

    handover.keep({}, f"{handover.PREFIX}new", wait=False)

    assert sorted(path.name for path in tmp_path.iterdir()) == ["run-new.json", "run-recent.json"]
