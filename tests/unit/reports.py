"""Reports to render: a recorded run as it was, broken, and grown to 5,000 nodes."""

import json

from ansible_collections.clusterproof.hpc.plugins.plugin_utils.core.finding import passed, to_saved
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate import document

HOSTILE = "<script>document.title='x'</script> {{ 7*7 }} ]]> \x1b[2J\x00 \"\\ `*[a](b)* &amp;"
SHOWN = HOSTILE.replace("\x1b", r"\x1b").replace("\x00", r"\x00")


def built(recording):
    return json.loads(json.dumps(document.build([recording.run])))


def measuring(lab, *numbers):
    """With a finding for each number, which is a name, a value, a unit and any node."""
    findings = (passed("it was measured", nodes).measuring(name, value, unit) for name, value, unit, *nodes in numbers)
    lab.observed["notes"] = [to_saved(finding.of("site.speed")) for finding in findings]
    return built(lab)


def failing(lab):
    lab.edit_file("node2", "gres.conf", "Cores=0-7", "Cores=FIRST")
    lab.edit_file("node2", "gres.conf", "Cores=8-15", "Cores=0-7")
    lab.edit_file("node2", "gres.conf", "Cores=FIRST", "Cores=8-15")
    return built(lab)


def hostile(lab):
    """A drain reason, the cluster's own name, and a drifted text such as a hook's."""
    lab.cluster_state["nodes"] = lab.cluster_state["nodes"].replace(
        "State=IDLE", f"Reason={HOSTILE}\n   State=IDLE+DRAIN"
    )
    lab.edit_cluster_state("config", "= lab", f"= {HOSTILE}")
    report = built(lab)
    drift = {"key": HOSTILE, "value": f"a\n{HOSTILE}", "expected": "a\nb", "source": HOSTILE, "nodes": ["</script>n"]}
    report["findings"].insert(
        0, report["findings"][0] | drift | {"status": "fail", "evidence": [HOSTILE], "fix": HOSTILE}
    )
    return report | {"verdict": "fail"}


def large(lab):
    """One node in ten fails in a way of its own."""
    report, names = failing(lab), [f"gpu{number:04}" for number in range(1, 5001)]
    bad = [one for one in report["findings"] if one["status"] == "fail" and not one["caused_by"]]
    sound = [one | {"nodes": names} for one in report["findings"] if one["nodes"] and one["status"] == "pass"]
    own = [bad[0] | {"nodes": [name], "summary": f"{bad[0]['summary']} ({name[-3:]})"} for name in names[::10]]
    report["run"] |= {"nodes": "gpu[0001-5000]", "simulated": "gpu[0001-5000]"}
    report["coverage"] |= {"nodes": 5000, "gpus": 30000, "gpus_tested": 30000}
    return report | {"findings": own + sound}
