"""Whole runs on a broken or an unusual lab, packed into one file each, to judge again with no daemon."""

import json
import lzma
import os

from ansible_collections.clusterproof.hpc.plugins.plugin_utils.commands import results
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.report import terminal
from clusterproof.local import EXIT_CODES
from tests.harness import RECORDED, Outcome

ENDING = ".json.xz"


def save(folder, group, name):
    """Only with CLUSTERPROOF_RECORD=1."""
    if not os.environ.get("CLUSTERPROOF_RECORD"):
        return
    paths = [path for path in sorted(folder.rglob("*.json")) if path.name != "report.json"]
    # A recording must not hold the paths of the machine that made it.
    files = {str(path.relative_to(folder)): path.read_text().replace(str(folder.parent), ".") for path in paths}
    (RECORDED / group).mkdir(exist_ok=True)
    (RECORDED / group / f"{name}{ENDING}").write_bytes(lzma.compress(json.dumps(files).encode()))


def names(group):
    return sorted(path.name.removesuffix(ENDING) for path in (RECORDED / group).iterdir())


def judged(folder, group, name):
    """Unpack the run into the folder, and do what `clusterproof report` does."""
    (folder / "snapshots").mkdir()
    for path, text in json.loads(lzma.decompress((RECORDED / group / f"{name}{ENDING}").read_bytes())).items():
        (folder / path).write_text(text)
    report, _ = results.again([folder], None, None, print)
    return Outcome(EXIT_CODES[report["verdict"]], terminal.render(report, colour=False), folder)
