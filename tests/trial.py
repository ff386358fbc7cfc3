"""Plant one fault of the lab's catalogue, and hold the product to what the catalogue says of it."""

import re

from clusterproof.lab.faults import catalogue
from tests.harness import QUICK

FAULTS = catalogue()
BRIEF = [name for name, fault in FAULTS.items() if not fault.get("slow")]
EVERY_VERSION = ("constrain-devices-off", "cores-swapped", "device-removed", "surplus-gpus")
# These are recorded for the unit tests. In CI, scenario `faults` takes its sample from the others.
FIRST_OF_EACH_CHECK = {*EVERY_VERSION, *{FAULTS[name]["caught_by"]: name for name in reversed(BRIEF)}.values()}
# What a busy host makes the daemons log, whatever the fault.
NOISE = re.compile(r"Connection reset by peer|Temporary failure in name resolution")


def assert_caught(outcome, name, node="node2"):
    fault = FAULTS[name]
    status = fault.get("status", "fail")
    headlines = outcome.headlines if status == "fail" else outcome.findings("fail", "warn")
    assert outcome.code == (1 if status == "fail" else 0), outcome.text
    assert {one["check"] for one in headlines} == {fault["caught_by"]}, outcome.text
    assert fault["says"] in headlines[0]["summary"], outcome.text
    assert all(one["fix"] and (one["evidence"] or "expected" in one) for one in outcome.findings("fail", "warn"))
    if "node" in fault or fault.get("of_node"):
        statuses = ("fail", "warn") if fault.get("stops_jobs") else ("fail", "warn", "error")
        blamed = {node for one in outcome.findings(*statuses) for node in one["nodes"] or ["all"]}
        assert blamed == {node}, outcome.text


class Trial:
    def __init__(self, bench, name, every_suite=True):
        self.bench, self.name = bench, name
        self.suites = (
            QUICK
            if every_suite
            else f"--suite=config,{FAULTS[name]['caught_by'].partition('.')[0].replace('node', 'gpu')}"
        )
        self.by_drift = FAULTS[name]["caught_by"].startswith("drift.")
        if self.by_drift:
            self.run("--accept").assert_clean()

    def run(self, *arguments):
        if self.by_drift:
            return self.bench.drift("--become", "--baseline", self.bench.folder / "baseline.yml", *arguments)
        return self.bench.validate(self.suites, **{"deadline": 20} if FAULTS[self.name].get("slow") else {})

    def catch(self):
        self.bench.plant(self.name, "node2")
        outcome = self.run()
        assert_caught(outcome, self.name)
        return outcome

    def complaints(self):
        """The kinds of errors and warnings in the daemons' logs, which are then emptied."""
        script = (
            "cd /var/log/slurm; grep -ahE 'error|fatal|warning' slurm{d,ctld}.log 2>/dev/null || true; "
            "truncate -s0 *.log"
        )
        lines = (line for host in ("ctl", "node2") for line in self.bench.sh(script, host).splitlines())
        return {
            re.sub(r"\d+", "N", line.partition("] ")[2]): line.partition("] ")[2]
            for line in lines
            if not NOISE.search(line)
        }

    def node_state(self):
        """What sinfo shows of the node, unless it is idle."""
        return self.bench.sh("sinfo -hN -o '%N %t' | sed -n 's/^node2 //p' | grep -vE '^(idle|plnd|comp)$' || true")
