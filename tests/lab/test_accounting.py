"""slurm_accounting against a real slurmdbd."""

import importlib
import json
import shlex
import shutil

import pytest
import yaml

from tests.harness import ROOT, command, finish, sampled, until

MODULE, INFO = "clusterproof.hpc.slurm_accounting", "clusterproof.hpc.slurm_accounting_info"
SITE = {
    "qos": [{"name": "long", "max_wall": "7d"}, {"name": "old", "max_tres_per_user": {"gres/gpu:sim": 2}}],
    "accounts": [
        {"name": "science"},
        {"name": "physics", "parent": "science", "description": "Físics: lab #2", "coordinators": ["carol"]},
        {
            "name": "chemistry",
            "parent": "science",
            "grp_tres": {"gres/gpu:sim": 4, "mem": "2T"},
            "qos": ["normal", "long"],
        },
    ],
    "users": [
        {"name": "carol", "associations": ["physics"]},
        {
            "name": "dave",
            "associations": [{"account": "chemistry", "max_jobs": 0}, {"account": "chemistry", "partition": "gpu"}],
        },
        {"name": "alice", "associations": ["chemistry"]},
    ],
}
KEEP = {"accounts": ["physics"], "users": [{"name": "carol", "associations": ["physics"]}]}


def declare(bench, *declarations, arguments=()):
    return bench.tasks([{MODULE: one} for one in declarations], *arguments, hosts="ctl")


def database(bench):
    return bench.sh(
        "for what in 'assoc woplimits "
        "format=cluster,account,user,partition,parentname,share,qos,grptres,maxjobs' qos user 'account withcoord';"
        "do sacctmgr -nP show $what | sort; done"
    )


@pytest.mark.parametrize("slurm", sampled("24.11"))
def test_random_trees_and_edits(bench, slurm):
    guest = bench.up(slurm=slurm, nodes=1).lab.folder / "guest"
    shutil.copytree(ROOT / "plugins/module_utils", guest / "module_utils")
    shutil.copy(ROOT / "tests/lab/random_accounting.py", guest)

    # Each request to 22.05's slurmdbd takes a third of a second.
    said = bench.sh(f"python3 /lab/random_accounting.py {slurm} {8 if slurm == '22.05' else 40}")

    assert json.loads(said)["changes"] > 40


def test_the_fewest_writes_and_a_diff_to_review(bench):
    one = {"accounts": [{"name": "CHEMISTRY", "grp_tres": "gres/gpu:sim=0", "qos": "Long,normal"}]}

    dry, created, again, changed = bench.up().tasks(
        [{MODULE: SITE, "check_mode": True}, {MODULE: SITE}, {MODULE: SITE}, {MODULE: one}], "--diff", hosts="ctl"
    )

    assert (dry["changes"], dry["writes"]) == (created["changes"], 0)
    assert (again["changed"], again["writes"]) == (False, 0)
    assert (changed["writes"], changed["diff"]["prepared"]) == (1, "~ account chemistry: grp_tres gres/gpu:sim 4 -> 0")
    assert bench.sh("sacctmgr -nP show user alice format=defaultaccount") == "staff"
    assert (
        bench.sh("sacctmgr -nP show assoc account=chemistry user= format=grptres | head -1") == "gres/gpu:sim=0,mem=2T"
    )
    assert "escapes a typed limit" in created["unenforced"][0]


def test_limits_that_would_not_be_enforced_give_a_warning(bench):
    bench.up(settings={"AccountingStorageEnforce": "associations"})

    (result,) = declare(bench, {"accounts": [{"name": "staff", "max_jobs": 3}]})

    assert "No limit is enforced" in result["unenforced"][0]


@pytest.mark.parametrize("slurm", sampled("22.05"))
def test_text_comes_back_or_is_refused(bench, slurm):
    kept = ["a b", "a: b=c, d", "x # y", "ünï 物理", "{{ 7*7 }}", "50% (of it); $(id) & <b>", "where set"]
    refused = ["it's", 'a "b"', "a|b", "a\\b", "a\nb", "x" * 300]
    bench.up(slurm=slurm, nodes=1)
    site = {
        kind: [{"name": f"t{at}", "description": text} for at, text in enumerate(kept)] for kind in ("accounts", "qos")
    }
    (bench.folder / "site.yml").write_text(yaml.safe_dump({"site": site}).replace("'{{", "!unsafe '{{"))
    bad = [{"accounts": ["fine", {"name": "bad", "description": text}]} for text in refused]
    bad += [{"accounts": ["fine", name]} for name in ("a b", "a,b", "a:b", "é", "-a")]
    ours = {MODULE: {kind: f"{{{{ site.{kind} }}}}" for kind in site}}

    *refusals, made, info = bench.tasks(
        [*({MODULE: one} for one in bad), ours, {INFO: {}}], "-e", f"@{bench.folder}/site.yml", hosts="ctl"
    )

    assert all("sacctmgr cannot" in result["msg"] for result in refusals)
    assert not made["failed"], made
    for kind in site:
        assert [entry["description"] for entry in info[kind] if entry["name"].startswith("t")] == kept
    assert "fine" not in str(info["accounts"])


@pytest.mark.parametrize("slurm", sampled("24.11"))
def test_purge_and_its_guards(bench, slurm):
    declare(bench.up(slurm=slurm, nodes=1), SITE)
    job = bench.submit("alice", "-A chemistry --hold -t 1")
    before = database(bench)
    purge = {**KEEP, "qos": ["long"], "purge": "science", "purge_qos": True}

    capped, empty, unknown, busy, root, normal = declare(
        bench,
        {**purge, "purge_limit": 2},
        {"accounts": ["science"], "purge": "science"},
        {**KEEP, "purge": "nowhere"},
        {"accounts": [{"name": "chemistry", "state": "absent"}]},
        {"accounts": [{"name": "root", "state": "absent"}]},
        {"qos": [{"name": "normal", "state": "absent"}]},
    )

    assert "would remove 3 entries, and purge_limit is 2" in capped["msg"]
    assert "nothing is declared below account science" in empty["msg"]
    assert "does not exist" in unknown["msg"]
    assert "while jobs or a partition use it" in busy["msg"]
    assert "cannot be removed" in root["msg"]
    assert "cannot be removed" in normal["msg"]
    assert database(bench) == before

    (done,) = declare(bench, purge)

    assert done["changes"] == [
        "- QOS old",
        "- user dave",
        "- user dave in account chemistry",
        "- user dave in account chemistry, partition gpu",
    ]
    assert done["spared"] == ["user alice in account chemistry has jobs"]
    assert bench.state(job) == "PENDING"
    declare(bench, json.loads(bench.sh(f"cat {done['dump_json']}")))
    assert database(bench) == before


def test_sacctmgr_restores_a_purge_and_other_clusters_are_not_touched(bench):
    declare(bench.up(), {**SITE, "accounts": [{**account, "description": "plain"} for account in SITE["accounts"]]})
    bench.sh(
        "sacctmgr -i add cluster other; sacctmgr -i add account chemistry cluster=other QOS=old; "
        "sacctmgr -i add user dave account=chemistry cluster=other MaxJobs=5"
    )
    before = database(bench)

    done, in_use = declare(
        bench,
        {**KEEP, "purge": "root"} | {"users": [*KEEP["users"], {"name": "admin", "associations": ["staff"]}]},
        {"qos": [{"name": "old", "state": "absent"}]},
    )

    assert "- account chemistry" in done["changes"]
    assert "another cluster uses it" in in_use["msg"]
    assert bench.sh("sacctmgr -nP show assoc cluster=lab format=user | sort -u | xargs") == "admin carol root"
    assert [line for line in database(bench).splitlines() if line.startswith("other|")] == [
        line for line in before.splitlines() if line.startswith("other|")
    ]
    bench.sh(f"sacctmgr -i load {done['dump']}")
    assert database(bench) == before


def wrap_sacctmgr(bench, script):
    """A folder of Slurm's commands in which sacctmgr first runs a script."""
    wrapper = f'#!/bin/sh\n{script}\nexec /usr/bin/sacctmgr "$@"'
    bench.sh(
        "mkdir /opt/bin; cd /opt/bin; ln -s /usr/bin/scontrol /usr/bin/squeue .; "
        f"echo {shlex.quote(wrapper)} >sacctmgr; chmod +x sacctmgr"
    )
    return {"slurm_bin": "/opt/bin"}


def test_a_write_that_fails_midway_says_what_was_applied(bench):
    failing = wrap_sacctmgr(bench.up(), '[ "$2" = load ] && echo "lost the connection" >&2 && exit 1')

    failed, converged, again = declare(bench, SITE | failing, SITE, SITE)

    assert "lost the connection" in failed["msg"]
    assert [line.split(":")[0] for line in failed["applied"]] == ["+ QOS long", "+ QOS old"]
    assert converged["changes"] == failed["remaining"]
    assert not again["changed"]


def test_a_write_that_does_not_stick_is_a_failure(bench):
    lying = wrap_sacctmgr(bench.up(), '[ "$2" = modify ] && exit 0')

    (result,) = declare(bench, {"accounts": [{"name": "staff", "max_jobs": 3}]} | lying)

    assert "does not hold what was written" in result["msg"]


def test_what_somebody_adds_during_a_purge_stays(bench):
    declare(bench.up(), SITE)
    meddling = wrap_sacctmgr(bench, '[ "$1" = dump ] && /usr/bin/sacctmgr -i add user erin,dave account=staff')

    (done,) = declare(bench, {**KEEP, "purge": "science"} | meddling)

    # Slurm keeps dave's default association, now that he has another, and the module says so.
    assert "- user dave in account chemistry" in done["remaining"]
    assert bench.sh("sacctmgr -nP show assoc account=staff format=user | sort | xargs") == "admin alice bob dave erin"


@pytest.mark.parametrize("slurm", sampled("26.05"))
def test_export_then_check_reports_no_change(bench, slurm):
    by_hand = """
        add qos Short MaxWall=90 MaxTRESPerUser=gres/gpu:sim=2,mem=1536 Flags=DenyOnLimit,NoDecay UsageFactor=0.5
        add qos low PreemptMode=requeue Priority=5 GraceTime=30 GrpTRESMins=cpu=1000000
        modify qos short set Preempt=low
        add account Science Description="Nat. {{ Sciences }} | all" Organization="The Uni" Fairshare=parent
        add account "odd name" parent=science
        add account physics parent=science QOS=short,low DefaultQOS=short MaxWall=2-00:00:00 MaxJobs=0
        add user carol account=physics,staff DefaultAccount=staff AdminLevel=Operator
        add user carol account=physics partition=gpu GrpTRES=gres/mps=50
        modify user alice set QOS+=low
        add coordinator account=science names=carol
    """
    bench.up(slurm=slurm).sh("\n".join(f"sacctmgr -i {line}" for line in by_hand.strip().splitlines()))
    bench.edit("sed -i 's/gpu:sim:6/gpu:6/; s|,gres/shard||' slurm.conf")
    until(lambda: bench.sh("sinfo -h -o %T") == "idle")
    exported = bench.folder / "site.yml"

    for flags, has_users in ((["--no-users"], False), ([], True)):
        exported.write_text(finish(command("export", "-i", bench.lab.inventory, *flags)).text)
        outcome = bench.configure("--check", "-e", f"@{exported}")

        assert ("carol" in exported.read_text()) == has_users
        assert "odd name" in exported.read_text()
        assert "Slurm's files are as declared." in outcome.text
        assert "Accounting is as declared." in outcome.text, outcome.text
    bench.sh("sacctmgr -i modify account physics set MaxJobs=9")
    assert "~ account physics: max_jobs 9 -> 0" in bench.configure("-e", f"@{exported}").text


@pytest.mark.parametrize("module", ["slurm_accounting", "slurm_accounting_info"])
def test_the_documented_examples_work(bench, module):
    examples = importlib.import_module(f"ansible_collections.clusterproof.hpc.plugins.modules.{module}").EXAMPLES
    (bench.folder / "examples.yml").write_text(
        yaml.safe_dump([{"hosts": "ctl", "gather_facts": False, "tasks": yaml.safe_load(examples)}])
    )

    outcome = bench.up().playbook(bench.folder / "examples.yml")

    assert outcome.code == 0, outcome.text


def test_what_a_declaration_does_not_mean_is_not_done(bench):
    declare(bench.up(nodes=1), SITE)
    bench.sh("sacctmgr -i add cluster other; sacctmgr -i add account x cluster=other")
    bench.sh("sacctmgr -i add user erin account=x cluster=other AdminLevel=Administrator")

    no_users, octal, demoted = declare(
        bench,
        {"accounts": ["science"], "purge": "root", "purge_limit": 50},
        {"accounts": [{"name": 0o123}]},
        {"users": [{"name": "erin", "admin_level": "none", "associations": ["staff"]}]},
    )

    assert not [line for line in no_users["changes"] if line.startswith("- user")]
    assert "put a number in quotes" in octal["msg"]
    assert demoted["changed"], demoted
    assert bench.sh("sacctmgr -nP show user erin format=AdminLevel") == "None"
