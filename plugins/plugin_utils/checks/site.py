"""Suite `site`: the commands in `validate_site_checks`."""

import re
from collections.abc import Iterator

from ...module_utils.command import quoted
from ..finding import NODES, Finding, failed, passed
from ..model.node import Node
from ..model.run import Run
from .check import BOTH, check, each_node


@check("site.command", on=BOTH, jobs=True)
@each_node
def command(run: Run, node: Node) -> Iterator[Finding]:
    """A command of the site's own, run as a job on each GPU node, exits as expected and prints the expected pattern.

    Each is reported as `site.NAME`. The pattern is a Python regular expression, searched in the last 64 KiB of output.
    """
    for declared in run.settings.site_checks:
        name, rc, pattern = f"site.{declared['name']}", declared.get("rc", 0), declared.get("pattern", "")
        for job in run.ran_on(node, "site", declared["name"]):
            for result in (task["command"] for task in job.tasks(node.name)):
                if result["rc"] is None:
                    problem = "could not start" if "could not start" in result["output"] else "did not finish"
                elif result["rc"] != rc:
                    problem = f"exited {result['rc']}, not {rc}"
                elif not re.search(pattern, result["output"], re.MULTILINE):
                    problem = f"did not print /{pattern}/"
                else:
                    yield passed(f"{declared['name']} succeeds").of(name)
                    continue
                yield failed(
                    f"{declared['name']} {problem}",
                    evidence=[
                        f"job {job.id} on {node.name}: {line[:300]}"
                        for line in result["output"].splitlines()[-5:] or ["no output"]
                    ],
                    fix=declared.get("fix") or f"Run the command on {NODES} and read its output.",
                    reproduce=job.reproduce(node.name, quoted(declared["command"])),
                ).of(name)
