import json

import pytest
from hypothesis import HealthCheck, settings

from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.judge import judge
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.run import Run
from tests.harness import RECORDED

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


class Recording:
    """A real run's files, to change in one place and judge again."""

    def __init__(self, name):
        folder = RECORDED / name
        self.header, self.cluster_state, self.observed = (
            json.loads((folder / f"{part}.json").read_text()) for part in ("run", "cluster", "observations")
        )
        self.snapshots = {
            host: json.loads((folder / f"snapshots/{host}.json").read_text()) for host in self.header["hosts"]
        }

    @property
    def run(self):
        return Run(self.header, self.snapshots, self.cluster_state, self.observed)

    def jobs(self, suite, name):
        return [job for job in self.observed["jobs"] if (job["suite"], job["name"]) == (suite, name)]

    def edit_file(self, host, name, old, new):
        files = self.snapshots[host]["slurm"]["files"]
        assert old in files[f"/etc/slurm/{name}"]
        files[f"/etc/slurm/{name}"] = files[f"/etc/slurm/{name}"].replace(old, new)

    def edit_cluster_state(self, part, old, new):
        assert old in self.cluster_state[part]
        self.cluster_state[part] = self.cluster_state[part].replace(old, new)

    @property
    def verdict(self):
        return judge(self.run).verdict

    def findings(self, check, *statuses):
        return [one for one in judge(self.run).findings if one.check == check and one.status in statuses]

    def alarms(self):
        """Without the checks that an alarm has left untested."""
        return {
            (one.status, one.check, *one.nodes)
            for one in judge(self.run).findings
            if one.status in ("fail", "warn") or (one.status == "error" and not one.caused_by)
        }


@pytest.fixture
def lab():
    return Recording("lab")


@pytest.fixture
def planned():
    return Recording("lab-with-plan")


@pytest.fixture
def h100():
    return Recording("h100-mps-daemon")


@pytest.fixture
def h100_without_daemon():
    return Recording("h100-no-mps-daemon")
