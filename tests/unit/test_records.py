"""What a run keeps on the submit host."""

import os
import re
import time

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils.jobs import journal, result_spool, session


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"junk\n", "damaged"),
        (b"", "damaged"),
        (b"\xff\n", "damaged"),
        (b"1\n", "damaged"),
        (b'{"format": 2}\n', "newer"),
    ],
)
def test_a_journal_that_cannot_be_read_is_named_and_kept_and_hides_no_other(tmp_path, monkeypatch, content, problem):
    monkeypatch.setattr(journal, "folder", lambda: str(tmp_path))
    (tmp_path / "a.1.jsonl").write_bytes(content)
    journal.Journal.create("b", "lab").record({"kind": "jobs", "what": "jobs named b"})
    undone = []
    kinds = {"jobs": session.ReversibleChange(None, lambda _, step: undone.append(step["what"]))}

    unread, whole = session.clean_up(None, kinds, "lab", check_mode=False)

    assert re.search(rf"a\.1\.jsonl .*{problem}", unread["problems"][0])
    assert (whole["problems"], undone) == ([], ["jobs named b"])
    assert session.leftovers("lab") == [{"run": "a", "steps": unread["problems"]}]


def test_only_an_answer_that_nobody_claimed_for_an_hour_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(result_spool, "PREFIX", f"{tmp_path}/run-")
    for name, age in (("old", 3700), ("recent", 3500)):
        result_spool.keep({}, result_spool.PREFIX + name, wait=False)
        os.utime(result_spool.answer_path(result_spool.PREFIX + name), (time.time() - age,) * 2)

    result_spool.keep({}, f"{result_spool.PREFIX}new", wait=False)

    assert sorted(path.name for path in tmp_path.iterdir()) == ["run-new.json", "run-recent.json"]
