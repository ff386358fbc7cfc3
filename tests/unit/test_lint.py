"""`clusterproof lint`: start from sound files, and break one line."""

import json

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm.versions import version_of
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.offline import lint
from tests.harness import command, finish

FILES = {
    "slurm.conf": """ClusterName=c
SlurmctldHost=ctl
SelectType=select/cons_tres
TaskPlugin=task/cgroup
EnforcePartLimits=ALL
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageTRES=gres/gpu
AccountingStorageEnforce=limits,qos
GresTypes=gpu,mps
NodeName=DEFAULT Sockets=4 CoresPerSocket=8 ThreadsPerCore=2
NodeName=cpu[1-9]
NodeName=g[1-4] Gres=gpu:a100:4,mps:400
PartitionName=p Nodes=ALL
""",
    "gres.conf": """NodeName=g[1-4] Name=gpu Type=a100 File=/dev/nvidia[0-1] Cores=0-7
NodeName=g[1-4] Name=gpu Type=a100 File=/dev/nvidia[2-3] Cores=8-15
NodeName=g[1-4] Name=mps Count=400
""",
    "cgroup.conf": "ConstrainDevices=yes\n",
}


def headlines(folder, files, version="24.11"):
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    found = lint(folder, version_of(version))["findings"]
    return [one for one in found if one["status"] in ("fail", "warn") and not one["caused_by"]]


def changed(old, new):
    (name,) = (name for name, text in FILES.items() if old in text)
    return {**FILES, name: FILES[name].replace(old, new, 1)}


# What to replace, with what, the finding's status and check, and a part of its summary or its fix.
FAULTS = [
    ("TaskPlugin=task/cgroup", "TaskPlugin=task/cgroup\nKilWait=3", "fail config.syntax", "Write: KillWait=3"),
    ("nvidia[0-1]", "nvidia[0, 1]", "fail config.syntax", "File=/dev/nvidia[0,1] Cores"),
    ("ClusterName=c", "ClusterName=c KillWait=3", "fail config.syntax", "more than one setting"),
    ("ClusterName=c", "ClusterName=c\n Include more.conf", "fail config.syntax", "first column"),
    ("ClusterName=c", "ClusterName=c\nInclude more.conf", "fail config.syntax", "No such file"),
    ("ClusterName=c", "ClusterName=c\nInclude slurm.conf", "fail config.syntax", "in a loop"),
    ("ClusterName=c", "ClusterName=c\nInclude *.conf", "fail config.syntax", "globs"),
    ("ClusterName=c\n", "", "fail config.syntax", "has no ClusterName"),
    ("cpu[1-9]", "cpu[0-999999999]", "fail config.syntax", "too long"),
    ("cpu[1-9]", "c[0-999]u[0-999]", "fail config.syntax", "more than 200,000"),
    ("cpu[1-9]", "cpu1 RealMemory=64G", "fail config.syntax", "whole number"),
    ("cpu[1-9]", "cpu1 CoresPerSocket=010", "fail config.syntax", "octal"),
    ("cpu[1-9]", "cpu1 Gres=gpu:1g.5gb", "fail config.syntax", "rejects this Gres="),
    ("NodeName=g[1-4] Name=mps", "Name=mps NodeName=g[1-4]", "fail config.syntax", "Write: NodeName=g[1-4] Name=mps"),
    ("Name=mps Count", "Name=mps Type= Count", "fail config.syntax", "takes the next setting"),
    ("GresTypes", "TaskPlugin=task/cgroup,task/affinity\nGresTypes", "warn config.syntax", "set twice"),
    ("Devices=yes", "Devices=yes\nCgroupAutomount=yes", "warn config.syntax", "ignores CgroupAutomount"),
    ("Devices=yes", "Devices=yes\nConstrainKmemSpace=no", "fail config.syntax", "from 23.11 on"),
    ("GresTypes", "AccountingStorageLoc=x\nGresTypes", "warn config.syntax", "25.11 will refuse"),
    ("Devices=yes", "Devices=yes\nConstrainCores=on", "fail config.syntax", "yes or no"),
    ("GresTypes=gpu,mps", "GresTypes=gpu", "fail config.types", "Write: GresTypes=gpu,mps"),
    ("Devices=yes", "Devices=no", "fail config.isolation", "Write: ConstrainDevices=yes"),
    ("task/cgroup", "task/affinity", "fail config.isolation", "task/affinity,task/cgroup"),
    ("TRES=gres/gpu", "TRES=gres/gpu:a100", "warn config.accounting", "lacks gres/gpu"),
    ("limits,qos", "qos", "warn config.accounting", "Enforce=qos,limits"),
    ("limits,qos", "limit", "fail config.accounting", "no option limit"),
    ("EnforcePartLimits=ALL", "", "warn config.settings", "waits for ever"),
    ("GresTypes", "DebugFlags=Gres,NO_CONF_HASH\nGresTypes", "warn config.settings", "Write: DebugFlags=Gres"),
    ("cons_tres", "cons_res", "fail config.plugins", "select/cons_tres"),
    ("Cores=0-7", "Cores=0-7 Count=3", "fail config.gres", "Count=3 disagrees"),
    ("nvidia[2-3]", "nvidia[1-2]", "fail config.gres", "/dev/nvidia1 is listed twice"),
    ("Type=a100 File=/dev/nvidia[2", "File=/dev/nvidia[2", "fail config.gres", "Type= and others do not"),
    ("Cores=8-15", "Cores=8-15 Flags=nvidia_gpu_env", "fail config.gres", "Flags differ"),
    ("Count=400", "Count=1.5G", "fail config.gres", "whole number"),
    ("gpu:a100:4", "gpu:a100:2", "fail config.counts", "Write: Gres=mps:400,gpu:a100:4"),
    ("gpu:a100:4", "gpu:a100:8", "fail config.counts", "drains the node"),
    ("gpu:a100:4", "gpu:A100:4", "fail config.counts", "type A100, and gres.conf a100"),
    ("gpu:a100:4", "gpu:3090", "fail config.counts", "as 3090 GPUs"),
    ("Cores=0-7", "Cores=0-7,32-39", "fail config.cores", "nvidia[0-1] Cores=0-7"),
    ("Cores=8-15", "Cores=8-11", "fail config.cores", "nvidia[2-3] Cores=8-15"),
    ("Cores=8-15", "Cores=8-23", "warn config.cores", "rejects from 25.11"),
    (" Cores=8-15", "", "fail config.cores", "others do not"),
    ("Count=400", "Count=400 Flags=one_sharing,CountOnyl", "warn config.ignored", "ignores the flag CountOnyl"),
    ("Cores=8-15", "Cores=8-15x", "warn config.ignored", "as 8-15"),
    ("Cores=8-15", "Cores=8-15 Links=0,1", "warn config.ignored", "ignores Links"),
    ("Count=400", "Count=400\nNodeName=G1 AutoDetect=off", "warn config.ignored", "Write: NodeName=g1"),
    ("Count=400", "Count=400\nAutoDetect=nvlm", "fail config.ignored", "does not know AutoDetect=nvlm"),
    ("Count=400", "Count=400 Count+=400", "warn config.ignored", "plain ="),
    ("cpu[1-9]", "cpu1 CPUs=48", "warn config.nodes", "Write: CPUs=64"),
    ("Cores=8-15", "Cores=8-15 Links=-1,0,0,0,0", "fail config.nodes", "more entries"),
    ("GresTypes", "DefCpuPerGPU=20\nGresTypes", "warn config.nodes", "Write: DefCpuPerGPU=16"),
    ("/dev/nvidia[0-1]", "/dev/dri/renderD[128-129]", "warn config.nodes", "Flags=amd_gpu_env"),
]


@pytest.mark.parametrize(("old", "new", "expected", "said"), FAULTS, ids=[fault[3] for fault in FAULTS])
def test_fault(tmp_path, old, new, expected, said):
    (finding,) = headlines(tmp_path, changed(old, new))

    assert f"{finding['status']} {finding['check']}" == expected
    assert said in f"{finding['summary']} {finding['fix']}"
    assert finding["evidence"][0].startswith(str(tmp_path))


@pytest.mark.parametrize("version", ["22.05", "24.11", "26.05"])
@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(str, id="clean"),
        pytest.param(lambda text: text.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(lambda text: text.replace("\n", "  # née\n\n").rstrip(), id="comments"),
        pytest.param(
            lambda text: text.replace(" ", " \\\n\t").replace("=", " = ").replace("Name", "NAME"), id="spacing and case"
        ),
    ],
)
def test_sound_files_raise_no_alarm(tmp_path, saved, version):
    assert headlines(tmp_path, {name: saved(text) for name, text in FILES.items()}, version) == []


def test_a_byte_order_mark_is_what_slurm_refuses(tmp_path):
    assert "byte-order mark" in headlines(tmp_path, changed("Constrain", "\ufeffConstrain"))[0]["summary"]


def test_what_a_later_version_will_reject_is_a_warning(tmp_path):
    assert [one["status"] for one in headlines(tmp_path, changed("Cores=8-15", "Cores=8-11"), "22.05")] == ["warn"]


def test_autodetect_on_a_cloud_node(tmp_path):
    (finding,) = headlines(tmp_path, {**changed("mps:400", "mps:400 State=CLOUD"), "gres.conf": "AutoDetect=nvml\n"})

    assert (finding["check"], finding["nodes"]) == ("config.nodes", ["g1", "g2", "g3", "g4"])


def test_a_gres_conf_for_the_gpu_nodes_only(tmp_path):
    assert headlines(tmp_path, {**FILES, "gres.conf": FILES["gres.conf"].replace("NodeName=g[1-4] ", "")}) == []


def test_an_absolute_include_means_the_folders_own_copy(tmp_path):
    files = {**changed("GresTypes=gpu,mps", "Include /etc/passwd"), "passwd": "GresTypes=gpu,mps\n"}

    assert headlines(tmp_path, files) == []


def test_includes_that_multiply_are_refused(tmp_path):
    files = {f"{level}.conf": f"Include {level + 1}.conf\n" * 9 for level in range(14)} | {"14.conf": ""}

    assert (
        "10000 Includes" in headlines(tmp_path, files | changed("GresTypes", "Include 0.conf\nGresTypes"))[0]["summary"]
    )


def test_the_command(tmp_path):
    assert finish(command("lint", tmp_path)).code == 2
    headlines(tmp_path, FILES)
    assert finish(command("lint", tmp_path)).code == 0
    headlines(tmp_path, changed("Cores=8-15", "Cores=8-11"))

    text, as_json = finish(command("lint", tmp_path)), finish(command("lint", tmp_path, "--format=json"))

    assert (text.code, as_json.code) == (1, 1)
    assert f"{tmp_path}/gres.conf:2 " in text.text
    assert {"format": 1, "verdict": "fail"}.items() <= json.loads(as_json.text).items()
