"""Hold the parser against the real thing."""

import json
import random
import re
import shlex

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils.base import hostlist
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm.versions import version_of
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm_files import conf, gres
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.slurm_files import defaults, resolve, syntax
from tests.harness import VERSIONS, sampled

CASES = 400
HEAD = "ClusterName=lab\nSlurmctldHost=ctl\nSelectType=select/cons_tres\nSlurmdSpoolDir=/tmp\n"
RUN = """
import json, os, subprocess
os.environ["SLURM_CONF"] = "/tmp/slurm.conf"
for case in json.load(open("/lab/cases.json")):
    for name, text in case.items():
        open("/tmp/" + name, "w", newline="").write(text)
    # It would wait twenty seconds for a device that does not exist, and then give up.
    slurmd = subprocess.Popen(["slurmd", "-G", "-N", "n1"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    said = ""
    for line in slurmd.stdout:
        said += line
        if "Waiting for gres.conf file" in line:
            slurmd.kill()
    print(json.dumps([slurmd.wait(), said]))
"""
# Each replaces a part of a sound line, or is added to it.
MISTAKES = (
    *(
        "Count=2",
        "Count=1",
        "Count=1.5G",
        "Count=1k",
        "Type=b",
        "Type=A",
        "Type=",
        'Type="a"',
        "Cores=0-99",
        "Cores=abc",
    ),
    *("Flags=nvidia_gpu_env", "Flags=amd_gpu_env", "Flags=no_gpu_env", "Flags=no_gpu_env,opencl_env", "Flags=bogus"),
    *("File=/dev/nvidia0", "File=/dev/nvidia[3-1]", "File=/dev/nvidia[4, 5]", "MultipleFiles=/dev/nvidia5"),
    *("Links=-1,0", "Links=x", "Colour=red", "NodeName=n1", "AutoDetect=off", "stray", "# Count=9", "Name=nic"),
)


def generate(rng):
    kinds = rng.choice([[""], ["a"], ["a", "b"]])
    lines, totals, device = [], dict.fromkeys(kinds, 0), 0
    for _ in range(rng.randint(1, 3)):
        size, kind = rng.randint(1, 2), rng.choice(kinds)
        words = ["Name=gpu", *([f"Type={kind}"] if kind else []), f"File=/dev/nvidia[{device}-{device + size - 1}]"]
        lines.append(words + rng.choice([[], ["Cores=0-7"]]))
        totals[kind] += size
        device += size
    declared = [
        ":".join(filter(None, ["gpu", kind, str(number + rng.choice([0] * 6 + [-1, 1]))]))
        for kind, number in totals.items()
        if number
    ]
    if share := rng.choice(["", "", "mps", "shard"]):
        declared.append(f"{share}:{rng.choice([200, 200, 100, 201])}")
        lines += rng.choice(
            [
                [],
                [[f"Name={share}", "Count=200"]],
                [[f"Name={share}", "Count=100", f"File=/dev/nvidia{at}"] for at in (0, 1)],
            ]
        )
    if rng.random() < 0.2:
        declared.append("nic:4")
        lines += [["Name=nic", "Count=2"]] * rng.randint(0, 2)
    for _ in range(rng.choice([0, 1, 1, 2])):
        words = rng.choice(lines)
        if rng.random() < 0.2 and len(words) > 1:
            words.pop(rng.randrange(1, len(words)))
        else:
            words.append(rng.choice(MISTAKES))
    types = rng.choice(["gpu,mps,shard,nic"] * 8 + ["gpu,mps,shard"])
    node = f"NodeName=n[1-2] Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 Gres={','.join(declared)}"
    return {
        "slurm.conf": f"{HEAD}GresTypes={types}\n{node}\n",
        "gres.conf": "".join(dress(rng, words) for words in lines),
    }


def dress(rng, words):
    """The same line, as different people would write it."""
    words = [rng.choice(["", "", "NodeName=n1", "NodeName=n[1-2]", "nodename=n[1-2]", "NodeName=n2"]), *words]
    words = [
        re.sub(r"^\w+=", lambda key: rng.choice([key[0], key[0], key[0].upper(), key[0][:-1] + " ="]), word)
        for word in words
    ]
    return (
        "".join(word + rng.choice([" "] * 6 + ["\t", " \\\n", " \\ # more\n"]) for word in words)
        + rng.choice(["\n", "\r\n", "# note\n"])
        + "\n"
    )


def ours(case, version):
    files = gres.load(
        gres.beside("/slurm.conf", "/gres.conf"), conf.reader({f"/{name}": text for name, text in case.items()})
    )
    result = resolve.resolve(files, "n1", version)
    if result.problems or any(problem.fatal for problem in syntax.problems(files, version)):
        return "fatal"
    gpus = [
        (record.type.lower(), path)
        for record in result.granted
        if record.name == "gpu"
        for path in record.files[: record.number]
    ]
    return sorted(gpus), {name: result.total(name) for name in ("mps", "shard", "nic") if result.total(name)}


def slurmds(code, said):
    if code:
        return "fatal"
    found = [dict(re.findall(r"(\w+)=(\S+)", line)) for line in said.splitlines() if "Gres Name=" in line]
    gpus = [
        (one["Type"].replace("(null)", "").lower(), path)
        for one in found
        if one["Name"] == "gpu" and "File" in one
        for path in hostlist.expand(one["File"])[: int(one["Count"])]
    ]
    totals = {name: sum(int(one["Count"]) for one in found if one["Name"] == name) for name in ("mps", "shard", "nic")}
    return sorted(gpus), {name: total for name, total in totals.items() if total}


@pytest.mark.parametrize("slurm", VERSIONS)
def test_what_is_fatal_and_what_a_node_gets(bench, slurm):
    rng = random.Random(slurm)
    cases = [generate(rng) for _ in range(CASES)]
    (bench.up(slurm=slurm, nodes=1).lab.folder / "guest/cases.json").write_text(json.dumps(cases))

    answers = [json.loads(line) for line in bench.sh(f"python3 -c {shlex.quote(RUN)}", "node1").splitlines()]

    verdicts = [(ours(case, version_of(slurm)), slurmds(*answer)) for case, answer in zip(cases, answers, strict=True)]
    differing = [
        f"{case['slurm.conf'].removeprefix(HEAD)}{case['gres.conf']}ours {mine}, slurmd's {real}\n{answer[1][:300]}"
        for case, (mine, real), answer in zip(cases, verdicts, answers, strict=True)
        if mine != real
    ]
    assert not differing, f"{len(differing)} differ:\n" + "\n=====\n".join(differing[:8])
    assert CASES / 5 < sum(real == "fatal" for _, real in verdicts) < CASES * 4 / 5


def test_host_lists(bench):
    rng = random.Random(7)

    def bracket():
        lows = [(rng.randint(0, 110), rng.choice([1, 1, 2, 3])) for _ in range(rng.randint(1, 3))]
        return (
            "["
            + ",".join(
                f"{low:0{width}}" + rng.choice(["", f"-{low + rng.randint(0, 12):0{width}}"]) for low, width in lows
            )
            + "]"
        )

    def item():
        return rng.choice(["n", "gpu-", "r2n", "/dev/nvidia"]) + rng.choice(
            ["7", bracket(), f"{bracket()}x{bracket()}", f"{bracket()}-ib"]
        )

    lists = [",".join(item() for _ in range(rng.randint(1, 3))) for _ in range(150)]
    lists += [hostlist.fold(hostlist.expand(text)) for text in lists[:50] if len(text) < 40]

    said = bench.up(nodes=1).sh("; ".join(f"scontrol show hostnames '{text}' | xargs" for text in lists))

    assert [line.split() for line in said.splitlines()] == [hostlist.expand(text) for text in lists]


@pytest.mark.parametrize("slurm", sampled("26.05"))
def test_writing_the_defaults_out_changes_nothing(bench, slurm):
    def shown():
        said = bench.sh("scontrol show config; scontrol show partition; scontrol show node | grep -o 'TmpDisk.*'")
        return set(re.sub(r"(?m)^(Configuration data|BOOT_TIME|HASH_VAL|NEXT_JOB_ID).*", "", said).lower().splitlines())

    def written(table, but=()):
        return " ".join(f"{key}={value}" for key, value in table.items() if key not in but)

    own = ("ReturnToService", "SlurmUser", "ConstrainDevices")
    bench.up(slurm=slurm).lab.restart()
    before = shown()
    for host in bench.lab.shape().hosts:
        bench.sh(
            f"cd /etc/slurm; printf '%s\\n' {written(defaults.SLURM | defaults.RARE_SLURM, own)} >>slurm.conf;"
            f"printf '%s\\n' {written(defaults.CGROUP | defaults.RARE_CGROUP, own)} >>cgroup.conf;"
            f"sed -i '/^NodeName/s/$/ {written(defaults.NODE)}/' slurm.conf;"
            f"sed -i '/^PartitionName/s/$/ {written(defaults.PARTITION)}/' slurm.conf",
            host,
        )
    bench.lab.restart()

    assert shown() ^ before == set()
