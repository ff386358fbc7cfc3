"""`lint`, from a usual cluster to 10,000 nodes with a line each."""

from tests.harness import Bench, command, finish

from .timing import timed

HEAD = "ClusterName=c\nSlurmctldHost=ctl\nTaskPlugin=task/cgroup\nEnforcePartLimits=ALL\nGresTypes=gpu\n"


def lint(bench: Bench) -> None:
    """nodes with a line each in slurm.conf and in gres.conf"""
    (bench.folder / "cgroup.conf").write_text("ConstrainDevices=yes\n")
    for size in (100, 1000, 10000):
        names = [f"gpu{number:05}" for number in range(size)]
        nodes = "".join(
            f"NodeName={name} Sockets=2 CoresPerSocket=32 ThreadsPerCore=2 Gres=gpu:h100:4\n" for name in names
        )
        (bench.folder / "slurm.conf").write_text(HEAD + nodes)
        lines = (f"NodeName={name} Name=gpu Type=h100 File=/dev/nvidia[0-3] Cores=0-31\n" for name in names)
        (bench.folder / "gres.conf").write_text("".join(lines))
        timed(f"command, {size:,} nodes", lambda: _passes(bench))


def _passes(bench: Bench) -> None:
    outcome = finish(command("lint", bench.folder))
    assert outcome.code == 0, outcome.text
