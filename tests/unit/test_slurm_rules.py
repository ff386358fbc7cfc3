"""The rules of Slurm's that several parts share, and the cache of parsed files."""

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm import named_paths, versions
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm_files import conf, gres
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.slurm_files import enforcement
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.slurm_files.parsed import files_of, parsed_files
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.slurm_files.resolve import resolve

PATHS = gres.beside("/etc/slurm.conf")
GRES_CONF = "Name=gpu Type=a File=/dev/n[0-1]\nName=gpu Type=b File=/dev/n2\nName=gpu Type=a File=/dev/n3\n"


def snapshot(**texts):
    files = {f"/etc/{name}.conf": text for name, text in texts.items()}
    return {"slurm": {"paths": PATHS, "files": files, "unreadable": {}}}


@pytest.mark.parametrize(
    ("declared", "indexed", "granted"),
    [
        pytest.param("gpu:3", "012", "012", id="no type takes any"),
        pytest.param("gpu:b:1,gpu:a:3", "2013", "2013", id="in the order of slurm.conf"),
        pytest.param("gpu:A:1", "0", "0", id="part of a line"),
        pytest.param("gpu:b:5", "2", "2", id="too few"),
        pytest.param("gpu:a:1,gpu:b:1,gpu:a:1", "021", "012", id="only the resolution adds up a repeated type"),
    ],
)
def test_which_gpus_a_node_gets(declared, indexed, granted):
    files = files_of(snapshot(slurm=f"GresTypes=gpu\nNodeName=n Gres={declared}\n", gres=GRES_CONF))

    used, surplus = files.gpus("n")

    assert "".join(device.files[0][-1] for device in used) == indexed
    assert [device.files[0][-1] for device in surplus] == sorted(set("0123") - set(indexed))
    assert "".join(path[-1] for record in resolve(files, "n", (24, 11)).granted for path in record.files) == granted


def test_the_options_that_enforce_limits():
    enforcing = {option for option in enforcement.OPTIONS if enforcement.enforces_limits([option])}

    assert enforcing == {"limits", "safe", "all", "2"}
    assert enforcement.in_effect(["safe", "qos"]) == enforcement.in_effect(["associations", "limits", "qos", "safe"])
    assert enforcement.in_effect(["nojobs", "limit"]) == set()


@pytest.mark.parametrize(
    ("release", "keeps"), [("23.02.8", False), ("23.11.0", True), ("25.05.3", True), ("25.11.0-0rc1", False)]
)
def test_the_versions_that_keep_default_associations(release, keeps):
    assert versions.keeps_default_associations(versions.version_of(release)) is keeps


@pytest.mark.parametrize(("release", "path"), [("", "start"), ("23.02.8", "start"), ("23.11.1", "/etc/start")])
def test_a_prolog_without_a_folder(release, path):
    slurm = conf.load("/etc/slurm.conf", lambda _: "Prolog=start\n")

    (found,) = named_paths.needed(slurm, {named_paths.NODE}, "n", {"slurm_version": release}, set())

    assert found["path"] == path


def test_hosts_share_a_parsed_file_however_many_others_pass_through():
    hosts = [parsed_files(snapshot(slurm="ClusterName=c\n", gres=f"Name=nic Count={n}\n")) for n in range(1000)]

    assert len({host.slurm for host in hosts}) == len({host.cgroup for host in hosts}) == 1
    assert len({host.gres for host in hosts}) == 1000


def test_the_same_text_with_another_include_is_another_file():
    first, other, again = (
        parsed_files(snapshot(slurm="Include more.conf\n", more=f"ClusterName={name}\n")).slurm for name in "aba"
    )

    assert first is again
    assert (first.config.value("clustername"), other.config.value("clustername")) == ("a", "b")


def test_files_that_were_not_read():
    assert not parsed_files(snapshot(gres=GRES_CONF))
    assert files_of(snapshot(gres=GRES_CONF)) is None
