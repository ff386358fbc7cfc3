import os
import shlex
from collections.abc import Iterator

from ansible_collections.clusterproof.hpc.plugins.module_utils.contracts.job import SubmitTarget
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.suites.provisioning.cases import (
    Setup,
    ten_cases,
)
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.suites.provisioning.jobs import REJECT
from tests.harness import Bench

from .timing import ratio, timed

AOES = {"app": "App1", "os": "osimage1"}
AWAITED = {"running": "substate = 42", "queued": "comment = (Not Running|Can Never Run)"}


def _script(cpus: int) -> Iterator[str]:
    """The same cases with nothing but qmgr, qsub, qstat and qdel. It polls ten times a second, and judges nothing."""
    nodes = ["node1", "node2"]
    yield "PATH=$PATH:/opt/pbs/bin"
    yield "qmgr -c 'create queue plain queue_type=e,enabled=t,started=t'; qmgr -c 'set node node1,node2 queue=plain'"
    yield "qmgr -c 'create hook reject event=runjob,enabled=false'"
    yield (
        f"echo {shlex.quote(REJECT.format(queue='plain'))} | qmgr -c 'import hook reject application/x-python "
        "default -'"
    )
    for case in ten_cases(
        Setup(SubmitTarget("plain"), dict.fromkeys(nodes, cpus), nodes, AOES, 20, "reject", False), "5"
    ):
        yield from (f"qmgr -c '{line}'" for line in case["before"])
        for job in case["jobs"]:
            qsub = f"qsub -f -j oe -o localhost:/dev/null {shlex.join(job['options'])} -- /bin/sleep 600"
            yield f"job=$(setpriv --reuid=alice --regid=alice --init-groups {qsub}) || true"
            if awaited := AWAITED.get(job["until"]):
                yield f"""timeout 60 sh -c "until qstat -f $job | grep -Eq '{awaited}'; do sleep 0.1; done" """
        yield "qdel -W force $(qselect)"
        yield from (f"qmgr -c '{line}'" for line in case["after"])
    yield (
        "qmgr -c 'unset node node1,node2 queue,current_aoe'; qmgr -c 'delete hook reject'; qmgr -c 'delete queue plain'"
    )


def provisioning(bench: Bench) -> None:
    """the ten cases on two moms, with the lab's own provision hook"""
    if not (image := os.environ.get("CLUSTERPROOF_PBS_IMAGE")):
        print("  skipped, because CLUSTERPROOF_PBS_IMAGE is not set")
        return
    bench.up(pbs=image, nodes=3, sockets=1)
    cpus = int(bench.sh("/opt/pbs/bin/pbsnodes node1 | awk '/resources_available.ncpus/ {print $3}'"))
    given = {"provision_nodes": "node[1-2]", "provision_hook": "site", "provision_aoes": AOES}
    plain = timed("a plain qmgr and qsub script", lambda: bench.sh("\n".join(_script(cpus))), 2)
    ours = timed(
        "command", lambda: bench.validate("--suite=provisioning", "--level=changes", **given).assert_clean(), 2
    )
    ratio("command over script", ours / plain, "at most 1.25")
