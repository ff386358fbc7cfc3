"""Suite `site`: the commands in `validate_site_checks`."""

import re
from collections.abc import Iterator
from functools import partial

from .....module_utils.base.command import quoted
from .....module_utils.base.hostlist import fold
from .....module_utils.base.masking import masked_command, masked_output
from .....module_utils.node.measurements import program
from .....module_utils.node.measurements.program import ProgramResult
from ....core.finding import NODES, Finding, failed, passed, skipped, untested
from ....core.saved import SiteCommand
from ....schedulers.node import Node
from ....schedulers.observation import measured
from ...check import BOTH, check, guarded
from ...due import Due
from ...run import Run, holding
from .jobs import COMMAND


def _dues(run: Run) -> list[Due]:
    with_gpus = [node for node in run.nodes if node.gpus]
    return [
        Due([node.name for node in holding(holders, with_gpus)], check=f"site.{declared['name']}")
        for declared, holders in run.site_checks
    ]


@check("site.command", fault="node", due=_dues, on=BOTH, jobs=True)
def command(run: Run) -> Iterator[Finding]:
    """A command of the site's own, run as a job on each GPU node, exits as expected and prints the expected pattern.

    Each is reported as `site.NAME`, and runs on the nodes whose hosts have it in `validate_site_checks`. The pattern is
    a Python regular expression, searched in the last 64 KiB of output.
    """
    for declared, holders in run.site_checks:
        nodes = holding(holders, run.nodes)
        found = [one for node in nodes for one in guarded(partial(_on_node, run, node, declared))]
        if holders and not nodes:
            found = [_on_no_node(run, holders)]
        yield from (finding.of(f"site.{declared['name']}") for finding in found)


def _on_no_node(run: Run, hosts: frozenset[str]) -> Finding:
    """A group's list takes the place of the one for all hosts, which often leaves that one only on the controller."""
    summary = f"the check is set only for {fold(hosts)}, and runs only on the GPU nodes in scope that have it"
    has_others = any(holding(holders, run.nodes) for __, holders in run.site_checks)
    out_of_scope = any(run.cluster.nodes[host].gpus for host in hosts if host in run.cluster.nodes)
    if has_others or out_of_scope:
        return skipped(summary)
    return untested(summary, fix="Set validate_site_checks for the GPU nodes' group, or for all hosts.")


def _on_node(run: Run, node: Node, declared: SiteCommand) -> Iterator[Finding]:
    for job in run.ran_on(node, COMMAND.named(declared["name"])):
        for task in job.tasks(node.name):
            result = measured(task, program.run)
            if result is None:
                continue
            problem = _problem(declared, result)
            if not problem:
                yield passed(f"{declared['name']} succeeds", [node.name])
                continue
            lines = masked_output(declared["command"], result["output"]).splitlines()[-5:] or ["no output"]
            yield failed(
                f"{declared['name']} {problem}",
                [node.name],
                evidence=[f"job {job.id} on {node.name}: {line[:300]}" for line in lines],
                fix=declared.get("fix") or f"Run the command on {NODES} and read its output.",
                reproduce=job.reproduce(node.name, quoted(masked_command(declared["command"]))),
            )


def _problem(declared: SiteCommand, result: ProgramResult) -> str:
    rc, pattern = declared.get("rc", 0), declared.get("pattern", "")
    if result["rc"] is None:
        return "did not finish" if result["started"] else "could not start"
    if result["rc"] != rc:
        return f"exited {result['rc']}, not {rc}"
    matched = result["matched"] if "matched" in result else re.search(pattern, result["output"], re.MULTILINE)
    return "" if matched else f"did not print /{pattern}/"
