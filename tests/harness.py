"""Drive the command against a lab, as an admin would."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from ansible_collections.clusterproof.hpc.plugins.plugin_utils.core import store
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate import workflow
from clusterproof.lab import faults
from clusterproof.lab.cluster import Lab
from clusterproof.lab.shape import Shape

ROOT = Path(__file__).parents[1]
RECORDED = ROOT / "tests/recorded"
SCRIPTS = Path(sysconfig.get_path("scripts"))
VERSIONS = ("22.05", "24.11", "26.05")
# Suite `load` spends twenty seconds waiting for the scheduler.
QUICK = "--suite=config,gpu,runtime,binding,sharing,limits"
# So that CI stays within its time, some tests otherwise run on one version, or without suite `load`.
THOROUGH = bool(os.environ.get("CLUSTERPROOF_THOROUGH"))
thorough = pytest.mark.skipif(not THOROUGH, reason="CI has a recording or a like case; set CLUSTERPROOF_THOROUGH=1")


def matrix(cases, always):
    """The cases as parameters, of which most run only with CLUSTERPROOF_THOROUGH."""
    return [pytest.param(case, marks=() if case in always else thorough) for case in cases]


def sampled(version):
    return VERSIONS if THOROUGH else (version,)


@dataclass
class Outcome:
    code: int
    text: str
    folder: Path

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    @property
    def run(self):
        return workflow.load(store.Store(self.folder))

    def findings(self, *statuses, check=""):
        found = self.report["findings"]
        return [one for one in found if one["status"] in statuses and one["check"].startswith(check)]

    @property
    def headlines(self):
        return [one for one in self.findings("fail") if not one["caused_by"]]

    @property
    def drifted(self):
        """The key, the nodes and both values of each finding."""
        found = self.findings("fail", "warn", "error")
        return [(one.get("key", one["summary"]), one["nodes"], one.get("value"), one.get("expected")) for one in found]

    def assert_clean(self):
        assert (self.code, self.findings("fail", "warn", "error")) == (0, []), self.text


def command(*arguments, **options):
    argv = [SCRIPTS / "clusterproof", *map(str, arguments)]
    return subprocess.Popen(
        argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def finish(process, folder=None):
    text = process.communicate(timeout=400)[0]
    assert "Traceback" not in text, text
    return Outcome(process.returncode, text, folder)


def python(version):
    """Another Python, from the PATH or from pyenv."""
    for path in (*Path.home().glob(f".pyenv/versions/{version}.*/bin/python"), shutil.which(f"python{version}")):
        if path and not subprocess.run([path, "-V"], capture_output=True, check=False).returncode:
            return path
    return pytest.skip(f"there is no Python {version} here")


def until(condition, seconds=180):
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "gave up waiting"
        time.sleep(0.1)
    return value


class Bench:
    """A lab, with a folder for the results of runs on it."""

    def __init__(self, name, folder):
        self.lab = Lab(name)
        self.folder = folder
        self.runs = 0

    def up(self, **shape):
        self.lab.up(Shape(**shape))
        return self

    def sh(self, script, host="ctl", user="root"):
        return self.lab.shell(host, script, user).strip()

    def plant(self, fault, node=None):
        faults.plant(self.lab, fault, node)

    def edit(self, script):
        """Change Slurm's files on every host, and restart it."""
        for host in self.lab.shape().hosts:
            self.sh(f"cd /etc/slurm; {script}", host)
        self.lab.restart()

    def configless(self):
        """Only the controller keeps Slurm's files."""
        self.sh("echo SlurmctldParameters=enable_configless >>/etc/slurm/slurm.conf; /lab/labctl restart slurmctld")
        for node in self.lab.shape().node_names:
            self.sh(
                "/lab/labctl stop slurmd; rm /etc/slurm/*; slurmd --conf-server ctl </dev/null >/dev/null 2>&1", node
            )
        self.sh("/lab/labctl settle")

    def filter(self, lua):
        """Install a submit filter."""
        script = (
            f"function slurm_job_submit(job, partitions, uid) {lua} return slurm.SUCCESS end\n"
            "function slurm_job_modify() return slurm.SUCCESS end"
        )
        self.edit(f"echo {shlex.quote(script)} >job_submit.lua; echo JobSubmitPlugins=lua >>slurm.conf")

    def inventory(self, *hosts, **host_variables):
        """The lab's inventory, cut down to some hosts or with variables for some."""
        inventory = yaml.safe_load(self.lab.inventory.read_text())
        known = {host: {} for host in hosts or inventory["all"]["hosts"]}
        inventory["all"]["hosts"] = known | host_variables
        path = self.folder / "inventory.yml"
        path.write_text(yaml.safe_dump(inventory, sort_keys=False))
        return path

    def start(self, *arguments, inventory=None, role="validate", **variables):
        self.runs += 1
        out = self.folder / f"run{self.runs}"
        given = json.dumps({f"{role}_{name}": value for name, value in variables.items()})
        where = inventory or self.lab.inventory
        return command(role, "-i", where, "--out", out, "-e", given, *arguments, start_new_session=True), out

    def validate(self, *arguments, **variables):
        return finish(*self.start(*arguments, **variables))

    def drift(self, *arguments, **variables):
        return self.validate(*arguments, role="drift", **variables)

    def playbook(self, playbook, *arguments, inventory=None, scripts=SCRIPTS, cwd=ROOT):
        argv = [scripts / "ansible-playbook", "-i", inventory or self.lab.inventory, playbook, *map(str, arguments)]
        env = {**os.environ, "ANSIBLE_CONFIG": str(cwd / "ansible.cfg"), "PYTHONWARNINGS": "ignore"}
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, cwd=cwd, env=env, check=False
        )
        return Outcome(done.returncode, done.stdout + done.stderr, self.folder)

    def ping(self, *arguments):
        """One trivial module on every host."""
        (self.folder / "ping.yml").write_text("- {hosts: all, gather_facts: false, tasks: [{ping: {}}]}")
        return self.playbook(self.folder / "ping.yml", *arguments)

    def tasks(self, tasks, *arguments, hosts="node2", **options):
        """Run tasks as root, and return each host's results in order."""
        play = {"hosts": hosts, "become": True, "gather_facts": False, "tasks": []}
        for number, task in enumerate(tasks):
            play["tasks"].append({**task, "register": f"r{number}", "ignore_errors": True})
        content = "{{ [" + ", ".join(f"r{number}" for number in range(len(tasks))) + "] | to_json }}"
        save = {"content": content, "dest": f"{self.folder}/{{{{ inventory_hostname }}}}.json"}
        play["tasks"].append(
            {
                "copy": save,
                "vars": {"ansible_python_interpreter": sys.executable},
                "delegate_to": "localhost",
                "become": False,
                "check_mode": False,
            }
        )
        (self.folder / "play.yml").write_text(yaml.safe_dump([play]))
        outcome = self.playbook(self.folder / "play.yml", *arguments, **options)
        assert outcome.code == 0, outcome.text
        assert "Traceback" not in outcome.text, outcome.text
        return json.loads((self.folder / f"{hosts.split(',')[0]}.json").read_text())

    def start_configure(self, *arguments, inventory=None, **variables):
        given = json.dumps({f"configure_{name}": value for name, value in variables.items()})
        where = inventory or self.lab.inventory
        return command("configure", "-i", where, "-e", given, *arguments, start_new_session=True)

    def configure(self, *arguments, **variables):
        return finish(self.start_configure(*arguments, **variables))

    def cleanup(self):
        return finish(command("cleanup", "-i", self.lab.inventory))

    def pytest(self, tests, *hosts, options=()):
        """Run a site's own tests."""
        (self.folder / "test_site.py").write_text(tests)
        connection = (
            f"--hosts={','.join(f'ssh://{host}' for host in hosts)}",
            f"--ssh-config={self.lab.folder}/ssh_config",
        )
        argv = [SCRIPTS / "pytest", "-q", "-rf", "test_site.py", *connection, *options]
        env = {**os.environ, "COLUMNS": "200"}
        done = subprocess.run(argv, cwd=self.folder, env=env, capture_output=True, text=True, check=False)
        return Outcome(done.returncode, done.stdout + done.stderr, self.folder)

    def files(self):
        """Slurm's files on every host, with their times."""
        return [self.sh("cd /etc/slurm; ls -A; stat -c '%n %y' *; cat *", host) for host in self.lab.shape().hosts]

    def submit(self, user, options, seconds=600):
        """Another user's job."""
        return self.sh(f"sbatch --parsable -D /tmp -o /dev/null {options} --wrap 'sleep {seconds}'", user=user)

    def state(self, job):
        return self.sh(f"squeue -h --states=all -j {job} -o %T")

    def everything(self):
        """All that a run must leave as it found it."""
        return self.sh(
            "sacctmgr -nP show assoc; sacctmgr -nP show qos; sacctmgr -nP show account; sacctmgr -nP show user;"
            "scontrol show reservation; sinfo -hN -o '%N %E'; squeue -h -o '%i %j %T';"
            "scontrol show node | grep -o ' State=[^ ]*' | sed s/+PLANNED//"
        )
