"""slurm_accounting, against a bare `sacctmgr load` and against one task for each entity."""

import json
import shutil

from tests.harness import ROOT, Bench

from .timing import ratio, timed

SAMPLE = 20  # one in this many entities is timed with a task of its own
# What Ansible runs on the host, with Python's start-up and imports.
MODULE = (
    "import json, sys; sys.path.insert(0, '/lab'); from module_utils.slurm.accounting import apply;"
    "from module_utils.slurm import client, cluster_state; slurm = client.Client();"
    "print(apply.apply(slurm, 'lab', json.load(open('/lab/site.json'))).writes);"
    "cluster_state.collect(slurm, accounting=False)"
)


def _site(size: int) -> tuple[dict, str]:
    accounts = [{"name": f"a{at}", "grp_tres": {"cpu": 64 + at}, "fairshare": 2 + at} for at in range(size)]
    users = [
        {"name": f"u{at}", "associations": [{"account": f"a{at // 5}", "max_jobs": 1 + at}]} for at in range(5 * size)
    ]
    lines = [
        "Cluster - 'lab'",
        "Parent - 'root'",
        *(f"Account - 'a{at}':GrpTRES=cpu={64 + at}:Fairshare={2 + at}" for at in range(size)),
    ]
    for at in range(5 * size):
        lines += [f"Parent - 'a{at // 5}'"] * (at % 5 == 0) + [
            f"User - 'u{at}':DefaultAccount='a{at // 5}':MaxJobs={1 + at}"
        ]
    return {"accounts": accounts, "users": users}, "\n".join(lines) + "\n"


def _play(bench: Bench, tasks: list[dict]) -> None:
    (bench.folder / "play.json").write_text(json.dumps([{"hosts": "ctl", "gather_facts": False, "tasks": tasks}]))
    outcome = bench.playbook(bench.folder / "play.json")
    assert outcome.code == 0, outcome.text


def _size(bench: Bench, size: int, runs: int) -> tuple[float, float]:
    guest, (site, file) = bench.lab.folder / "guest", _site(size)
    (guest / "site.json").write_text(json.dumps(site))
    (guest / "site.cfg").write_text(file)
    name = f"{size:,} accounts, {5 * size:,} users:"

    def module(writes: int) -> None:
        assert bench.sh(f'python3 -c "{MODULE}"') == str(writes)

    bare = timed(
        f"{name} bare sacctmgr load", lambda: bench.sh("sacctmgr -i load /lab/site.cfg"), runs, bench.lab.repair
    )
    ours = timed(f"{name} the module", lambda: module(1), runs, bench.lab.repair)
    whole = timed(
        f"{name} the playbook",
        lambda: _play(bench, [{"clusterproof.hpc.slurm_accounting": site}]),
        runs,
        bench.lab.repair,
    )
    timed(f"{name} the module, no change", lambda: module(0), runs)
    timed(
        f"{name} the module, one limit",
        lambda: module(1),
        runs,
        lambda: bench.sh("sacctmgr -i modify user u7 set MaxJobs=0"),
    )
    ratio("the module over bare load", ours / bare, "at most 2")
    return ours, whole


def accounting(bench: Bench) -> None:
    """creating a site with limits, on an empty database"""
    shutil.copytree(ROOT / "plugins/module_utils", bench.up(nodes=1).lab.folder / "guest/module_utils")
    small, whole = _size(bench, 200, 3)
    each = [f"add account s{at} GrpTRES=cpu=64 Fairshare=2" for at in range(200 // SAMPLE)]
    each += [f"add user t{at} account=s{at // 5} MaxJobs=3" for at in range(1000 // SAMPLE)]
    tasks = [{"ansible.builtin.command": f"sacctmgr -i {line}"} for line in each]
    start = timed("a playbook with no task", lambda: _play(bench, []))
    sample = timed(f"one task for each of {len(tasks)} entities", lambda: _play(bench, tasks), 1)
    ratio(
        "that, scaled to 1,200 entities, over the playbook", (start + (sample - start) * SAMPLE) / whole, "at least 50"
    )
    large, _ = _size(bench, 2000, 1)
    ratio("the module at ten times the size", large / small, "about 10")
