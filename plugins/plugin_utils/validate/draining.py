"""Which nodes a run may drain or release. A fault that is not a node's own must never empty the cluster."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from ..core.finding import NODES, Finding, failed, plural
from ..schedulers.slurm.access import is_lent
from .check_files import all_checks
from .run import Run
from .suites.gpu.devices import gpus_proved

CHECK = "run.drain"
FEW_NODES = 3
SMALL_SHARE = 0.02


class Decision(NamedTuple):
    reasons: dict[str, str]  # of each node to drain
    notes: list[Finding]  # why other nodes that failed are not drained


def lent_nodes(run: Run) -> dict[str, str]:
    """The reason of each drained node that the admin lent to the run."""
    nodes = (run.slurm.nodes[node.name] for node in run.nodes)
    return {node.name: node.reason for node in nodes if is_lent(node, run.submit_settings)}


def to_release(run: Run, findings: list[Finding]) -> list[str]:
    """The lent nodes that passed, with every GPU tested."""
    doubts = [finding for finding in findings if finding.status in ("fail", "error")]
    # A doubt about the cluster as a whole holds every node back.
    if any(not finding.nodes for finding in doubts):
        return []
    doubted = {node for finding in doubts for node in finding.nodes}
    proven = {node.name for node in run.nodes if gpus_proved(run, node) >= max(1, node.gpus)}
    return sorted((proven - doubted) & lent_nodes(run).keys())


def limit(run: Run) -> int:
    return run.settings.drain_limit or max(FEW_NODES, int(len(run.cluster.nodes) * SMALL_SHARE))


def decide(run: Run, findings: list[Finding], released: Collection[str] = ()) -> Decision:
    """`released` names the drained nodes that this run is about to resume."""
    in_scope = {node.name for node in run.nodes}
    reasons: dict[str, str] = {}
    spared: dict[str, set[str]] = {}
    for finding in findings:
        if finding.status == "fail" and not finding.caused_by:
            for node, why_not in _why_not_drained(run, finding, in_scope.intersection(finding.nodes), findings).items():
                if why_not:
                    spared.setdefault(why_not, set()).add(node)
                else:
                    reasons.setdefault(node, f"clusterproof: {finding.check}")
    fix = f"Correct the cause. If {NODES} really is at fault, drain it with scontrol."
    notes = [_note(why, nodes - reasons.keys(), fix) for why, nodes in spared.items() if nodes - reasons.keys()]
    in_service = [name for name in reasons if not run.cluster.nodes[name].drained]
    if len(in_service) > limit(run):
        why = f"{plural(len(in_service), 'node')} failed, and a run drains at most {limit(run):,}"
        fix = "Look for a cause that they share. To drain them all, raise validate_drain_limit."
        return Decision({}, [*notes, _note(why, reasons, fix)])
    with_gpus = {name for name, node in run.cluster.nodes.items() if node.gpus and not node.drained}
    if with_gpus and with_gpus <= set(in_service) and not released:
        return Decision({}, [*notes, _note("no GPU node would be left in service", reasons, fix)])
    return Decision(reasons, notes)


def _why_not_drained(run: Run, finding: Finding, nodes: set[str], findings: list[Finding]) -> dict[str, str]:
    """For each of the nodes that have this failure. Nothing for a node that is at fault itself."""
    is_site_check = finding.check.startswith("site.")
    checks = all_checks(run)
    # Each of validate_site_checks is reported under its own name.
    if checks.get(finding.check, checks["site.command"]).fault == "cluster":
        return dict.fromkeys(nodes, f"a failure of {finding.check} is a fault of the cluster's settings")
    passing = {name for one in findings if (one.check, one.status) == (finding.check, "pass") for name in one.nodes}
    shapes_that_pass = {run.cluster.nodes[name].shape for name in passing}
    alike: dict[object, list[str]] = {}
    for name in nodes:
        alike.setdefault(run.cluster.nodes[name].shape, []).append(name)
    is_on_all_tested = len(nodes) > 1 and not passing
    found = dict.fromkeys(nodes, "")
    for shape, names in alike.items():
        # A typo in a shared file or in a site's command fails in the same way on every like node.
        if shape not in shapes_that_pass and (len(names) > 1 or is_site_check or is_on_all_tested):
            found |= dict.fromkeys(names, f"no like node passes {finding.check}, so they may share its cause")
    return found


def _note(why: str, nodes: Iterable[str], fix: str) -> Finding:
    evidence = ["validate_drain_failed is set"]
    return failed(f"not drained: {why}", sorted(nodes), evidence=evidence, fix=fix, status="warn").of(CHECK)
