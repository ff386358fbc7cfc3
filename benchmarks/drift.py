"""`drift`, against one trivial Ansible module and against clush."""

import json
import os
import random
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ansible_collections.clusterproof.hpc.plugins.plugin_utils.core.store import Store, snapshot_name
from clusterproof.lab.host import podman
from tests.harness import SCRIPTS, Bench, command, finish

from .timing import figure, ratio, timed

IMPORTS = "base64, glob, hashlib, json, re, shutil, subprocess, typing"  # of the standard library, by the collector


def _clush(bench: Bench, nodes: int, exchange: str) -> None:
    options = f"--options=-F {bench.lab.folder}/ssh_config -oKexAlgorithms={exchange}"
    argv = [SCRIPTS / "clush", "-S", "-b", "-w", f"node[1-{nodes}]", options, "cat /etc/slurm/*.conf"]
    subprocess.run(argv, check=True, capture_output=True, stdin=subprocess.DEVNULL)


def fleet(bench: Bench) -> None:
    """50 hosts over ssh, and each further node through Slurm"""
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "ClusterShell"], check=True, capture_output=True)
    bench.up(nodes=49)

    def ping(*arguments: str) -> None:
        assert bench.ping(*arguments).code == 0

    ping()  # so that every run finds the ssh connections open
    for hosts, limit in ((5, ["--limit=ctl,node1,node2,node3,node4"]), (50, [])):
        floor = timed(f"{hosts} hosts, module ping", lambda limit=limit: ping(*limit))
        ours = timed(f"{hosts} hosts, command", lambda limit=limit: bench.drift(*limit).assert_clean())
        given = ("-e", f"drift_out={bench.folder}", *limit)
        timed(
            f"{hosts} hosts, playbook", lambda given=given: bench.playbook("playbooks/drift.yml", *given).assert_clean()
        )
        ratio(f"{hosts} hosts, command over module ping", ours / floor, "at most 1.5 on 50")

    def through_slurm(nodes: int) -> None:
        bench.drift(
            "--via=slurm", "--become", inventory=bench.inventory("ctl"), nodes=f"node[1-{nodes}]"
        ).assert_clean()

    def bare(nodes: int, program: str) -> None:
        bench.sh(f"srun -Z -w node[1-{nodes}] -N{nodes} {program}")

    ways: dict[str, Callable[[int], None]] = {
        # A leading + asks for ssh's default list, which the lab's own settings replace with a cheaper one.
        "clush -b": lambda nodes: _clush(bench, nodes, "+curve25519-sha256"),
        "clush -b, the cheapest key exchange": lambda nodes: _clush(bench, nodes, "curve25519-sha256"),
        "srun of cat": lambda nodes: bare(nodes, "sh -c 'cat /etc/slurm/*.conf'"),
        "srun of Python's imports": lambda nodes: bare(nodes, f"python3 -I -S -c 'import {IMPORTS}'"),
        "command": through_slurm,
    }
    each = {name: _each_added_node(bench, name, work) for name, work in ways.items()}
    ratio("each added node, through Slurm over clush -b", each["command"] / each["clush -b"], "at most 0.5")


def _cpu_off_the_nodes(bench: Bench) -> float:
    """Seconds used so far by this process's children, and by the lab's controller, where srun runs."""
    controller = podman("stats", "--no-stream", "--format={{.CPUNano}}", f"{bench.lab.network}-ctl")
    return sum(os.times()[2:4]) + int(controller) / 1e9


def _each_added_node(bench: Bench, name: str, work: Callable[[int], None]) -> float:
    """In the lab the nodes' own work shares this machine's cores. On a real cluster only the rest adds up."""
    wall, cpu = [], []
    for nodes in (4, 49):
        before = _cpu_off_the_nodes(bench)
        wall.append(timed(f"{name}, {nodes} nodes", partial(work, nodes), 5))
        cpu.append((_cpu_off_the_nodes(bench) - before) / 5)
    figure(f"{name}, each added node", (wall[1] - wall[0]) / 45 * 1000, "ms")
    figure("the same, CPU time that is not the nodes' own", (cpu[1] - cpu[0]) / 45 * 1000, "ms")
    return wall[1] - wall[0]


def multiplied(source: Path, folder: Path, count: int) -> None:
    """A real run's files, for this many nodes. Each has its own gres.conf and cards, and one in 100 has drifted."""
    old, new, chance = Store(source), Store.made(folder), random.Random(count)
    (folder / "snapshots").mkdir()
    names, listed = [f"gpu{number:04}" for number in range(1, count + 1)], f"gpu[0001-{count:04}]"
    comments = "".join(f"# {chance.randbytes(35).hex()}\n" for _ in range(200))

    def renamed(content: object, name: str) -> str:
        return json.dumps(content).replace("node[1-1]", listed).replace("node1", name)

    template = old.read(snapshot_name("node1"))
    template["slurm"]["files"]["/etc/slurm/slurm.conf"] += comments
    gres = template["slurm"]["files"]["/etc/slurm/gres.conf"]
    template["slurm"]["files"]["/etc/slurm/gres.conf"] = gres.replace("node[1-1]", "node1")
    for name in names:
        text = renamed(template, name).replace("GPU-", f"GPU-{uuid.UUID(int=chance.getrandbits(128)).hex[:8]}")
        if chance.random() < 0.01:
            text = text.replace(
                *chance.choice([("Devices=yes", "Devices=no"), ("580.178", "570.86"), (", Default", ", Prohibited")])
            )
        new.path(snapshot_name(name)).write_text(text)
    new.write(snapshot_name("ctl"), json.loads(renamed(old.read(snapshot_name("ctl")), "gpu0001")))
    cluster_state = old.read("cluster")
    cluster_state["nodes"] = "".join(cluster_state["nodes"].replace("node1", name) for name in names)
    new.write("cluster", cluster_state)
    new.write("run", old.read("run") | {"hosts": ["ctl", *names], "inventory": ["ctl", *names]})


def _peak(*arguments: object) -> float:
    """In MB."""
    script = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True); "
    script += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    return (
        int(subprocess.check_output([sys.executable, "-c", script, SCRIPTS / "clusterproof", *map(str, arguments)]))
        / 1000
    )


def compare(bench: Bench) -> None:
    """saved snapshots of nodes with 112 cores and 8 GPUs, judged and rendered in every form"""
    source = bench.up(nodes=1, cores=56, gpus=8).drift("--become").folder
    validation = bench.validate("--level=read-only").folder
    bench.lab.down()
    seconds = {}
    for count in (500, 5000):
        folder = bench.folder / f"fleet{count}"
        multiplied(source, folder, count)

        def judge(*more: object, folder: Path = folder) -> None:
            assert "ConstrainDevices" in finish(command("report", folder, *more)).text

        figure("one snapshot", (folder / "snapshots/gpu0001.json").stat().st_size / 1000, "kB")
        timed(f"{count:,} snapshots, peers and live", judge)
        timed(
            f"{count:,} snapshots, saved as a baseline",
            lambda folder=folder: judge("--accept", folder / "baseline.yml"),
            1,
        )
        seconds[count] = timed(f"{count:,} snapshots, with that baseline too", judge)
        figure("the same, peak memory", _peak("report", folder), "MB")
        shutil.rmtree(folder)
        multiplied(validation, folder, count)
        timed(f"{count:,} snapshots, as a read-only validation", judge, 1)
        figure("the same, peak memory", _peak("report", folder), "MB")
    ratio("5,000 over 500", seconds[5000] / seconds[500], "at most 10, and 5 s and 500 MB")
