from clusterproof.testing.node_checks import test_node_check  # noqa: F401


def test_the_node_has_what_was_declared(host, pbs_node):
    assert pbs_node.resources["scratch"] == "100gb"
    assert host.file("/var/spool/pbs/mom_priv/hooks/note.PY").content_string == "import pbs\n"


def test_the_server_has_the_queue(host, pbs):
    assert pbs.queues["long"]["resources_max.walltime"] == "48:00:00"
    assert "Queue long" in host.check_output("/opt/pbs/bin/qmgr -c 'list queue long'")
