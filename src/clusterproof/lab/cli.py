"""`clusterproof lab`."""

import argparse
import os
import sys
from dataclasses import fields
from typing import TYPE_CHECKING

from .host import LabError
from .image import RELEASES
from .shape import Shape

if TYPE_CHECKING:
    from .cluster import Lab

_SIZES = {
    "nodes": "nodes",
    "sockets": "sockets in each",
    "cores": "cores on a socket",
    "threads": "threads on a core",
    "gpus": "GPUs in each",
}


def _lab() -> Lab:
    from .cluster import Lab  # brings in Jinja2, which the other commands should not wait for

    if os.geteuid() != 0:
        print("The lab runs podman through sudo, because only root can restrict devices.", file=sys.stderr)
    return Lab(os.environ.get("CLUSTERPROOF_LAB", "lab"))


def up(options: argparse.Namespace) -> int:
    if not all("=" in setting for setting in options.set):
        raise LabError("--set takes KEY=VALUE, as in slurm.conf.")
    given = {field.name: getattr(options, field.name) for field in fields(Shape) if field.name != "settings"}
    if options.pbs:
        given |= {"nodes": max(3, options.nodes), "sockets": 1}
    shape, lab = Shape(**given, settings=dict(setting.split("=", 1) for setting in options.set)), _lab()
    lab.up(shape)
    if shape.pbs:
        print(f"The lab is up: OpenPBS, {shape.nodes} moms with {shape.gpus} simulated GPUs each.")
    else:
        print(
            f"The lab is up: Slurm {shape.slurm}, {shape.nodes} x ({shape.sockets} sockets x {shape.cores} cores x "
            f"{shape.threads} threads, {shape.gpus} simulated GPUs), tasks {'' if shape.pinned else 'not '}pinned."
        )
    print(f"Inventory: {lab.inventory}")
    return 0


def down(_: argparse.Namespace) -> int:
    _lab().down()
    return 0


def inventory(_: argparse.Namespace) -> int:
    from .cluster import Lab

    lab = Lab(os.environ.get("CLUSTERPROOF_LAB", "lab"))
    lab.shape()
    print(lab.inventory)
    return 0


def execute(options: argparse.Namespace) -> int:
    return _lab().execute(options.host, options.words, options.user)


def break_(options: argparse.Namespace) -> int:
    from . import faults

    if not options.fault:
        known = [
            (name, f"PBS: {fault['about']}" if pbs else fault["about"])
            for pbs in (False, True)
            for name, fault in faults.catalogue(pbs).items()
        ]
        print("\n".join(f"{name:24} {about}" for name, about in known))
        return 0
    print(faults.plant(_lab(), options.fault, options.node))
    return 0


def repair(_: argparse.Namespace) -> int:
    _lab().repair()
    return 0


def add_commands(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Set CLUSTERPROOF_LAB to a name to have several labs at once."
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    one = commands.add_parser("up", help="start a lab, in place of any that is there")
    one.add_argument("--slurm", choices=RELEASES, default=Shape.slurm, help="default: %(default)s")
    for name, text in _SIZES.items():
        one.add_argument(
            f"--{name}", type=int, default=getattr(Shape, name), metavar="N", help=f"{text} (default: %(default)s)"
        )
    one.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="a line of slurm.conf; no value drops it"
    )
    one.add_argument(
        "--pbs", default="", metavar="IMAGE", help="run OpenPBS from this local image, with 3 or more moms"
    )
    one.add_argument("--bare", action="store_true", help="tell Slurm nothing of the GPUs, to try `configure`")
    one.set_defaults(command=up)

    commands.add_parser("inventory", help="print the path of the lab's inventory").set_defaults(command=inventory)

    one = commands.add_parser("exec", help="run a command on ctl, node1, node2...")
    one.add_argument("--user", default="root", help="root, admin, alice or bob (default: root)")
    one.add_argument("host", metavar="HOST")
    one.add_argument("words", nargs="+", metavar="WORD", help="the command, after --")
    one.set_defaults(command=execute)

    one = commands.add_parser("break", help="plant a fault, or list them all")
    one.add_argument("fault", nargs="?", metavar="FAULT")
    one.add_argument("--node", help="where, for a fault of one node (default: the last)")
    one.set_defaults(command=break_)

    commands.add_parser("repair", help="undo every fault").set_defaults(command=repair)
    commands.add_parser("down", help="remove the lab").set_defaults(command=down)
