"""Break one lab in each way in turn. With FAULTS=N only that many are tried, and the table is not written."""

import os

import pytest

from tests.harness import ROOT, Bench
from tests.trial import BRIEF, FAULTS, FIRST_OF_EACH_CHECK, Trial

WANTED = int(os.environ.get("FAULTS") or 0)
OTHERS = [name for name in BRIEF if name not in FIRST_OF_EACH_CHECK]
CHOSEN = [OTHERS[position * len(OTHERS) // WANTED] for position in range(WANTED)] or list(FAULTS)
PAGE = ROOT / "docs/faults.md"
START, END = "<!-- `make faults` writes from here -->", "<!-- to here -->"


@pytest.fixture(scope="module")
def rows():
    found = []
    yield found
    if len(found) == len(FAULTS):
        quiet = sum(row[1] == "nothing" for row in found)
        logged = sum(row[1] == "a line in a log" for row in found)
        total = f"All {len(found)} are caught. Slurm said nothing of {quiet}, and only logged {logged}."
        lines = [["Fault", "Slurm said", "Caught by", "Headline"], ["---"] * 4, *found]
        table = "\n".join(f"| {' | '.join(row)} |" for row in lines)
        before, _, rest = PAGE.read_text().partition(START)
        PAGE.write_text(f"{before}{START}\n\n{total}\n\n{table}\n\n{END}{rest.partition(END)[2]}")


@pytest.mark.parametrize("name", CHOSEN)
def test_it_is_caught_and_the_repaired_lab_passes(name, rows, tmp_path, clusterproof, host):
    bench = Bench(os.environ["CLUSTERPROOF_LAB"], tmp_path)
    trial = Trial(bench, name)
    try:
        trial.complaints()
        outcome = trial.catch()
        state, complaints = trial.node_state(), trial.complaints()
    finally:
        bench.lab.repair()

    trial.run().assert_clean()
    clusterproof.forget()
    assert clusterproof.slurm_node(host).gres["gpu"].count == host.check_output("nvidia-smi -L").count("UUID") == 6

    # What the daemons also log when all is well does not count.
    logged = complaints.keys() - trial.complaints().keys()
    print(name, state, [complaints[kind] for kind in logged])
    said = f"the node is `{state}`" if state else "a line in a log" if logged else "nothing"
    found = (outcome.headlines or outcome.findings("warn"))[0]
    check = f"`{found['check']}`" + " (warns)" * (found["status"] == "warn")
    rows.append([f"`{name}`: {FAULTS[name]['about']}", said, check, found["summary"][:110].replace("|", "\\|")])
