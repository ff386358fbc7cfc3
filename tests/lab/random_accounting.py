"""Runs inside the lab: random_accounting.py SEED ROUNDS. Applies random trees and edits to the real slurmdbd.

It keeps its own plain model of what was declared, and holds what the database returns against that.
"""

import copy
import json
import random
import sys

from module_utils.base.errors import ClusterError
from module_utils.slurm.accounting import apply, database
from module_utils.slurm.client import Client

rng = random.Random(sys.argv[1])
TRES = {"cpu": [0, 64, 2048], "mem": ["1536M", "2T"], "gres/gpu": [0, 8], "gres/gpu:sim": [1, 2], "gres/mps": [50]}
TIMES = ["00:00:00", "01:30:00", "2-00:00:00"]
COMMON = {
    **dict.fromkeys(("grp_jobs", "grp_jobs_accrue", "grp_submit_jobs", "min_prio_threshold"), (0, 7)),
    **dict.fromkeys(
        ("grp_tres", "grp_tres_mins", "grp_tres_run_mins", "max_tres", "max_tres_per_node", "max_tres_mins"), TRES
    ),
    **dict.fromkeys(("grp_wall", "max_wall"), TIMES),
}
ASSOCIATION = {
    **COMMON,
    "fairshare": (0, 30, "parent"),
    **dict.fromkeys(("priority", "max_jobs", "max_jobs_accrue", "max_submit_jobs"), (0, 3)),
}
QOS = {
    **COMMON,
    "priority": (5, 100),
    "usage_factor": (0.0, 2.5),
    "usage_threshold": (0.25,),
    "limit_factor": (2.0,),
    "min_tres": TRES,
    "grace_time": ("00:00:45",),
    "preempt_exempt_time": ("00:01:30",),
    "preempt_mode": (["cancel"], ["requeue", "within"]),
    "flags": (["DenyOnLimit"], ["NoDecay", "OverPartQOS"]),
    **{f"max_{what}_per_{whom}": TRES for what in ("tres", "tres_run_mins") for whom in ("user", "account")},
    **{
        f"max_{what}_per_{whom}": (0, 4)
        for what in ("jobs", "jobs_accrue", "submit_jobs")
        for whom in ("user", "account")
    },
}


def some(names, most=2):
    return sorted(rng.sample(sorted(names), min(len(names), rng.randint(1, most))))


def edit(options, entry):
    """Change the model's entry, and return the declaration that says the same."""
    said = {}
    for option in some(options, 4):
        if rng.random() < 0.25:
            entry.pop(option, None)
            said[option] = "unset"
        elif options[option] is TRES:
            said[option] = {name: rng.choice([*TRES[name], "unset"]) for name in some(TRES)}
            entry[option] = {
                name: value for name, value in {**entry.get(option, {}), **said[option]}.items() if value != "unset"
            }
            entry[option] or entry.pop(option)
        else:
            entry[option] = said[option] = rng.choice(options[option])
    return said


def access(model):
    qos = some(model["qos"], 3)
    return {"qos": [qos], "default_qos": qos} if rng.random() < 0.4 else None


def change(model):
    said = {"qos": [], "accounts": [], "users": []}
    for name in some(["q1", "q2", "q3"]):
        others = [other for other in model["qos"] if other != name]
        options = QOS if rng.random() < 0.7 else {"preempt": [some(others)]}
        entry = model["qos"].setdefault(name, {"description": name})
        said["qos"].append({"name": name, **edit(options, entry)})
    for name in some([f"a{number}" for number in range(6)], 4):
        if name in model["accounts"] and rng.random() < 0.1:
            del model["accounts"][name]
            model["associations"] = {key: value for key, value in model["associations"].items() if key[1] != name}
            said["accounts"].append({"name": name, "state": "absent"})
            continue
        own = {
            "parent": rng.choice(sorted(model["accounts"].keys() - {name})),
            "description": rng.choice(["a: b", "x #1"]),
            "organization": "uni",
        }
        if rng.random() < 0.3:
            own["coordinators"] = rng.choice([["alice"], ["alice", "bob"], []])
        entry = model["accounts"].setdefault(name, {})
        entry.update(own)
        said["accounts"].append({"name": name, **own, **edit(access(model) or ASSOCIATION, entry)})
    for name in some(["u1", "u2", "u3", "u4"], 3):
        said["users"].append(change_user(model, name))
    return said


def change_user(model, name):
    if rng.random() < 0.1:
        model["associations"] = {key: value for key, value in model["associations"].items() if key[0] != name}
        return {"name": name, "state": "absent"}
    listed = []
    for account, partition in some(
        [(account, partition) for account in model["accounts"] for partition in ("", "gpu")], 3
    ):
        entry = model["associations"].setdefault((name, account, partition), {})
        listed.append({"account": account, "partition": partition, **edit(access(model) or ASSOCIATION, entry)})
    own = {"default_account": listed[0]["account"], "admin_level": rng.choice(["operator", "administrator"])}
    model["users"][name] = own
    others = [
        key
        for key in model["associations"]
        if key[0] == name and not any((one["account"], one["partition"]) == key[1:] for one in listed)
    ]
    for key in some(others) if others and rng.random() < 0.5 else ():
        del model["associations"][key]
        listed.append({"account": key[1], "partition": key[2], "state": "absent"})
    return {"name": name, **own, "associations": listed}


def read(client):
    found = database.declaration_of(database.read(client, "lab").state)
    model = {kind: {entry.pop("name"): entry for entry in found[kind]} for kind in found}
    model["associations"] = {
        (user, one.pop("account"), one.pop("partition", "")): one
        for user, entry in model["users"].items()
        for one in entry.pop("associations")
    }
    return model


def coordinators(model, name):
    entry = model["accounts"][name]
    return {*entry.get("coordinators", ()), *(coordinators(model, entry["parent"]) if "parent" in entry else ())}


def flat(model):
    """Only users that have an association exist, and coordinators are inherited."""
    members = {key[0] for key in model["associations"]}
    found = {
        (kind, name): entry
        for kind in model
        for name, entry in model[kind].items()
        if kind != "users" or name in members
    }
    return found | {
        ("accounts", name): {**entry, "coordinators": coordinators(model, name)}
        for name, entry in model["accounts"].items()
    }


def main():
    client = Client()
    model, rounds, changes = read(client), 0, 0
    while rounds < int(sys.argv[2]):
        wanted = copy.deepcopy(model)
        said = change(wanted)
        try:
            predicted = apply.apply(client, "lab", said, check_mode=True)
        except ClusterError:
            continue  # a cycle, a default that is not allowed, and so on
        try:
            done = apply.apply(client, "lab", said)
        except apply.Incomplete as error:
            sys.exit(f"round {rounds}: {error}\n" + "\n".join([*predicted.changes, "LEFT", *error.remaining]))
        model = read(client)
        assert done.changes == predicted.changes
        differing = {
            key: (flat(wanted).get(key), flat(model).get(key))
            for key in {*flat(wanted), *flat(model)}
            if flat(wanted).get(key) != flat(model).get(key)
        }
        assert not differing, (rounds, differing, predicted.changes)
        assert apply.apply(client, "lab", said)[:2] == ([], 0)
        rounds, changes = rounds + 1, changes + len(done.changes)
    print(json.dumps({"changes": changes}))


main()
