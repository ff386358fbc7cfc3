"""Properties of the host list, the parser and the editors."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.clusterproof.hpc.plugins.module_utils.base import hostlist
from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import ClusterError
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm_files import candidate, conf, edit, gres, gres_edit
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.configure.wanted import type_of
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.slurm_files import syntax

PATHS = gres.beside("/c/slurm.conf")
NODES = ["n1", "n2", "n3", "n4"]
SLURM = (
    "GresTypes=gpu,mps\nNodeName=n[1-4] NodeAddr=10.0.0.[1-4] Port=7001-7004 \\ # four\n  Gres=gpu:2,mps:200 # nodes\n"
)

names = st.lists(st.from_regex(r"(n|gpu-|r1n)[0-9]{0,3}(-ib)?", fullmatch=True))
noise = st.lists(
    st.sampled_from([*'ab=" \t\r\n\\#[],-1:', "Name=", "NodeName=", "Include ", "é", "Cores=", "Gres="]), max_size=40
).map("".join)
values = st.text(alphabet="ab=,/ #\\'é1", max_size=8)


@given(names)
def test_folding_loses_no_name(listed):
    assert sorted(hostlist.expand(hostlist.fold(listed))) == sorted(set(listed))
    assert hostlist.expand(hostlist.fold_in_order(listed)) == listed


@given(st.sets(st.integers(0, 300)))
def test_ids_come_back(ids):
    assert hostlist.expand_ids(hostlist.fold_ids(ids)) == sorted(ids)


@given(noise)
def test_any_text_is_parsed_judged_and_left_as_it_is(text):
    read = conf.reader(dict.fromkeys(PATHS.values(), text))
    pairs = [pair for line in conf.parse("/c/slurm.conf", text) for pair in line.pairs]

    assert all(problem.fix for problem in syntax.problems(gres.load(PATHS, read), (24, 11)))
    assert candidate.texts(PATHS, read, {"slurm.conf": {}, "cgroup.conf": {}}) == {}
    assert all(pair.line == text.count("\n", 0, pair.start) + 1 and text[pair.start] == pair.key[0] for pair in pairs)


@given(values, values, st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", " # note", " \\", "\n"]))
def test_setting_a_key_changes_only_its_value(old, new, newline, end):
    head, tail = f"# top{newline}A=1{newline}key = ", f"\t# why{newline}B=2{end}"
    text = head + edit.literal(old) + tail

    changed = edit.edit("f", conf.reader({"f": text}), {"settings": {"KEY": new}}).get("f", text)
    added = edit.edit("f", conf.reader({"f": text}), {"settings": {"C": new}})["f"]

    assert changed == head + edit.literal(new) + tail
    assert added.startswith(text)
    assert {key: pair.value for key, pair in conf.load("f", lambda _: added).settings.items()} == {
        "a": "1",
        "key": old,
        "b": "2",
        "c": new,
    }


def test_a_key_is_changed_in_the_file_that_has_it():
    files = {"/c/slurm.conf": "ClusterName=C\nInclude %c.conf\nA=1 # stays\n", "/c/c.conf": "GresTypes=GPU\n"}

    changed = edit.edit(
        "/c/slurm.conf", conf.reader(files), {"include": {"GresTypes": ["gpu", "mps"]}, "settings": {"a": None}}
    )

    assert changed == {"/c/slurm.conf": "ClusterName=C\nInclude %c.conf\n# stays\n", "/c/c.conf": "GresTypes=GPU,mps\n"}


@given(st.dictionaries(st.sampled_from(NODES), st.sampled_from(["", "gpu:1", "mps:200,gpu:2"])))
def test_a_nodes_gres_changes_and_nothing_else_about_any_node(wanted):
    read = conf.reader({"/c/slurm.conf": SLURM})
    texts = candidate.texts(PATHS, read, {"slurm.conf": {"gres": wanted}})
    after = gres.load(PATHS, candidate.overlay(read, texts))

    assert list(after.nodes) == NODES
    assert all(gres.aliases(after.slurm)[f"10.0.0.{node[1]}"] == node for node in NODES)
    assert all(set(after.declared(node)) == set(gres.declared(wanted.get(node, "gpu:2,mps:200"))) for node in NODES)
    assert all(comment in texts.get("/c/slurm.conf", SLURM) for comment in ("# four", "# nodes"))


RECORDS = [
    {"Name": "gpu", "File": "/dev/nvidia0", "Cores": "0-7"},
    {"Name": "gpu", "File": "/dev/nvidia1", "Cores": "8-15"},
    {"Name": "gpu", "File": "/dev/nvidia[2-3]"},
    {"Name": "mps", "Count": "200"},
]
some_records = st.lists(st.sampled_from(RECORDS), max_size=3, unique_by=str)
some_nodes = st.sets(st.sampled_from(NODES), min_size=1).map(hostlist.fold)


@given(
    st.lists(st.tuples(st.one_of(st.just(""), some_nodes), st.sampled_from(RECORDS)), max_size=5),
    some_nodes,
    some_records,
)
def test_editing_a_shared_gres_conf(lines, nodes, records):
    lines.sort(key=lambda line: bool(line[0]))
    text = "".join(
        f"{f'NodeName={own} ' * bool(own)}{gres_edit.written(record)} # note {at}\n"
        for at, (own, record) in enumerate(lines)
    )
    read = conf.reader({"/c/slurm.conf": SLURM, "/c/gres.conf": text})
    ours = [record for record in records if record["Name"] == "gpu"]
    change = {"gres.conf": {"gres": [{"nodes": nodes, "names": ["gpu"], "records": ours}], "node": "", "shared": True}}

    edited = candidate.overlay(read, candidate.texts(PATHS, read, change))

    before, after = gres.load(PATHS, read), gres.load(PATHS, edited)
    for node in NODES:
        expected = gres_edit.parsed(ours) if node in hostlist.expand(nodes) else before.records(node, "gpu")
        assert gres_edit.meaning(after.records(node, "gpu")) == gres_edit.meaning(expected)
        assert gres_edit.meaning(after.records(node, "mps")) == gres_edit.meaning(before.records(node, "mps"))
    assert all(f"# note {at}\n" in edited("/c/gres.conf") for at in range(len(lines)))
    assert candidate.texts(PATHS, edited, change) == {}


def test_an_edit_that_would_renumber_other_nodes_is_refused():
    read = conf.reader(
        {"/c/slurm.conf": SLURM, "/c/gres.conf": "NodeName=n2 Name=gpu File=/dev/a\nName=gpu File=/dev/b\n"}
    )
    change = {"gres": [{"nodes": "n1", "names": ["gpu"], "records": []}], "node": "", "shared": True}

    with pytest.raises(ClusterError, match=r"gres\.conf:2 applies to all nodes"):
        candidate.texts(PATHS, read, {"gres.conf": change})


@pytest.mark.parametrize(
    "line",
    [
        "JobCompPass=s3cret",
        "JobCompPas=s3cret",
        "AccountingStoragePass s3cret",
        'storagepass = "a s3cret"',
        "#AccountingStoragePass=s3cret",
        "JobCompPass=s3\\\ns3cret",
        "X=https://me:s3cret@es/",
    ],
)
def test_secrets_are_hidden_and_lines_keep_their_numbers(line):
    hidden = conf.without_secrets(f"{line}\nA=1\n")

    assert "s3" not in hidden
    assert conf.parse("f", hidden)[-1].number == line.count("\n") + 2


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        ("NVIDIA H100 80GB HBM3", "h100"),
        ("NVIDIA A100-SXM4-40GB", "a100"),
        ("NVIDIA GeForce RTX 3090", "rtx_3090"),
        ("Tesla T4", "t4"),
        ("", ""),
    ],
)
def test_a_discovered_type_is_part_of_the_name_that_slurm_detects(model, kind):
    assert type_of(model) == kind
    assert kind in model.lower().replace(" ", "_")
