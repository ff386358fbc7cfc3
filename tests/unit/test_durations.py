"""Lengths of time, in each scheduler's grammar."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.clusterproof.hpc.plugins.module_utils.base import durations
from ansible_collections.clusterproof.hpc.plugins.module_utils.pbs import objects
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm.accounting.values import Time
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.slurm_files import keys
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.slurm_files.normalized import normal

lengths = st.integers(0, 10**9 - 1)
fields = st.integers(0, 999)


@pytest.mark.parametrize(
    ("text", "slurm", "pbs", "clock"),
    [
        ("90", 5400, 90, None),
        ("0", 0, 0, None),
        ("2:30", 150, 150, None),
        ("48:00:01", 172801, 172801, 172801),
        ("1-2", 93600, None, None),
        ("1-2:30", 95400, None, None),
        ("1-02:30:05", 95405, None, None),
    ],
)
def test_what_each_scheduler_reads(text, slurm, pbs, clock):
    assert durations.slurm_seconds(text) == slurm
    assert durations.pbs_seconds(text) == pbs
    assert durations.clock_seconds(text) == clock


@pytest.mark.parametrize(
    "text", ["", "UNLIMITED", "-1", "1-", "1-2-3", "1:2-3", "1:2:3:4", "1::2", "1.5", " 1", "1\n", "9" * 10]
)
def test_what_is_no_time(text):
    assert {durations.slurm_seconds(text), durations.pbs_seconds(text), durations.clock_seconds(text)} == {None}


@given(lengths)
def test_what_slurm_prints_reads_back(seconds):
    text = durations.slurm_text(seconds)

    assert durations.slurm_seconds(text) == Time(1).printed(text) == seconds


@given(fields, fields, fields, fields)
def test_the_schedulers_agree_on_a_clock_and_slurm_adds_days(days, hours, minutes, seconds):
    text, total = f"{hours}:{minutes:02}:{seconds:02}", hours * 3600 + minutes * 60 + seconds

    assert durations.slurm_seconds(text) == durations.pbs_seconds(text) == durations.clock_seconds(text) == total
    assert durations.slurm_seconds(f"{days}-{text}") == days * 86400 + total
    assert objects.same("resources_max.walltime", text, str(total))


@given(lengths)
def test_slurm_conf_rounds_up_to_minutes(seconds):
    rounded = durations.slurm_seconds(normal(keys.PARTITION["maxtime"], f"0:{seconds}"))

    assert rounded % 60 == 0
    assert 0 <= rounded - seconds < 60
