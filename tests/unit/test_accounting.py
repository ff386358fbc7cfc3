"""The accounting planner, on the database of a recorded cluster."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import ClusterError
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm.accounting import declaration, fields
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm.accounting.database import Database, declaration_of
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm.accounting.diff import describe
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm.accounting.target import Jobs, Purge, target
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm.accounting.writes import Planner
from tests.unit.conftest import Recording

STATE = {
    tuple(key): {option: tuple(value) if isinstance(value, list) else value for option, value in settings.items()}
    for key, settings in Recording("lab").cluster_state["accounting"]["entries"]
}


def plan(given_, state=STATE):
    database = Database("lab", state, {"cpu", "mem", "gres/gpu"}, set(), set(), {}, {})
    want = target(database, declaration.parse(given_), Purge(), Jobs(set(), set())).state
    return want, Planner(database, want, {}).writes()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("accounts: [{name: a, parent: b}]", "account a needs account b, which does not exist"),
        ("accounts: [{name: a, parent: b}, {name: b, parent: a}]", "accounts a, b form a cycle"),
        ("accounts: [a, a]", "account a is declared twice"),
        ("accounts: [Bio, bio]", "as Bio and bio: Slurm ignores case"),
        ("accounts: [{name: a, qos: [fast]}]", "account a names QOS fast, which does not exist"),
        ("accounts: [{name: a, max_tres: {gres/fpga: 1}}]", "account a: max_tres names gres/fpga"),
        ("accounts: [{name: a, max_wall: 24:00:00}]", r"account a: max_wall \(86400\) has no unit"),
        ("accounts: [{name: a, max_wall: '86400'}]", "has no unit"),
        ("accounts: [{name: a, max_wall: '24:00'}]", "has no unit"),
        ("accounts: [{name: a, max_wall: '00:00:30'}]", "whole minutes"),
        ("accounts: [{name: a, max_jobs: -1}]", "or `unset`"),
        ("accounts: [{name: a, max_jobs: 4294967295}]", "from 0 to"),
        ("accounts: [{name: a, max_jobs: }]", "`unset` clears it"),
        ("accounts: [{name: a, max_job: 1}]", "did you mean max_jobs"),
        ("accounts: [{name: a, grp_tres: {mem: 1K}}]", "cannot hold 1K of mem"),
        ("accounts: [{name: no}]", "entry 1 of accounts needs a `name`"),
        ("accounts: [{name: a, coordinators: [nobody]}]", "coordinator nobody"),
        ("{qos: [q], accounts: [{name: staff, default_qos: q}]}", "default QOS q, which is not among"),
        ("qos: [{name: a, preempt: b}, {name: b, preempt: a}]", "would preempt itself"),
        ("qos: [{name: a, flags: [DenyOnLimits]}]", "may hold only"),
        ("users: [zoe]", "user zoe is new, and so needs an association"),
        ("users: [{name: alice, default_account: root}]", "no association with the default account root"),
    ],
)
def test_a_bad_declaration_names_its_entry(text, said):
    with pytest.raises(ClusterError, match=said):
        plan(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("option", "spellings"),
    [
        ("max_wall", ["2-00:00:00", "48:00:00", "2-0", "2d", "48 H", "2880m"]),
        ("grp_tres", [{"mem": "2T"}, {"MEM": "2048GB"}, {"mem": 2097152}, "mem=2t"]),
        ("qos", [["normal"], "Normal", "normal, normal"]),
    ],
)
def test_values_are_compared_by_meaning(option, spellings):
    state, _ = plan({"accounts": [{"name": "staff", option: spellings[0]}]})

    assert state != STATE
    assert [plan({"accounts": [{"name": "staff", option: one}]}, state)[1] for one in spellings] == [[]] * len(
        spellings
    )


limits = st.fixed_dictionaries(
    {},
    optional={
        "max_jobs": st.integers(0, 9) | st.just("unset"),
        "max_wall": st.integers(0, 10**5).map("{}m".format),
        "grp_tres": st.dictionaries(st.sampled_from(["cpu", "mem"]), st.integers(0, 2**22) | st.just("unset")),
    },
)


@st.composite
def sites(draw):
    names = draw(st.permutations(["a", "b", "c", "d"]))
    accounts = [
        {"name": name, "parent": draw(st.sampled_from(["root", *names[:at]])), **draw(limits)}
        for at, name in enumerate(names)
    ]
    users = [
        {"name": user, "associations": [{"account": draw(st.sampled_from(names)), **draw(limits)}]}
        for user in ("alice", "zoe")
    ]
    return {"accounts": draw(st.permutations(accounts)), "users": users}


@given(sites(), sites())
def test_a_second_run_writes_nothing_and_an_export_is_the_same_state(first, second):
    before, created = plan(first)
    after, writes = plan(second, before)

    assert [write.argv for write in created] == [["load"]]
    assert len(writes) <= len(describe(before, after)) + sum(
        "parent " in line for line in describe(before, after).values()
    )
    assert plan(second, after) == plan(declaration_of(after), after) == (after, [])
    assert after["user", "alice"]["default_account"] == "staff"


def test_the_same_change_to_many_users_is_one_write():
    _, writes = plan(
        {"users": [{"name": name, "associations": [{"account": "staff", "max_jobs": 0}]} for name in ("alice", "bob")]}
    )

    assert [" ".join(write.argv) for write in writes] == [
        'modify user where name=alice,bob account=staff partition="" cluster=lab set MaxJobs=0'
    ]


def test_every_setting_is_documented():
    from ansible_collections.clusterproof.hpc.plugins.modules.slurm_accounting import DOCUMENTATION

    options = {
        option.removesuffix("_per_user").removesuffix("_per_account")
        for kind in fields.FIELDS.values()
        for option in kind
    }

    assert [option for option in options if f"C({option})" not in DOCUMENTATION] == []
