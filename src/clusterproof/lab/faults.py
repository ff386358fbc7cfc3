"""Plant one of the faults in faults.yml."""

import shlex
from importlib.resources import files
from typing import Any

import yaml

from .cluster import Lab
from .files import TEMPLATES
from .host import LabError

_UNDO = "/var/lib/lab-undo"  # `labctl undo` runs the scripts there


def catalogue(pbs: bool = False) -> dict[str, dict[str, Any]]:
    return dict(yaml.safe_load(files(__package__).joinpath("faults-pbs.yml" if pbs else "faults.yml").read_text()))


def plant(lab: Lab, name: str, node: str | None) -> str:
    shape = lab.shape()
    known = catalogue(bool(shape.pbs))
    fault = known.get(name.lower())
    prelude = ". /etc/pbs.conf; PATH=$PATH:$PBS_EXEC/bin; cd $PBS_HOME" if shape.pbs else "cd /etc/slurm"
    node = node or shape.node_names[-1]
    if fault is None:
        raise LabError(f"There is no fault {name!r}; choose from {', '.join(known)}.")
    if node not in shape.node_names:
        raise LabError(f"The lab has no node {node!r}.")
    has = {"gpus": shape.gpus, "gpu_sockets": len(shape.gpus_by_socket), "nodes": shape.nodes}
    if any(number < fault.get(need, 1) for need, number in has.items()):
        raise LabError(f"This lab has too few nodes, GPUs or sockets for {name}.")
    for place, hosts in (("everywhere", shape.hosts), ("node", [node]), ("ctl", ["ctl"])):
        if place not in fault:
            continue
        for host in hosts:
            lab.shell(host, f"{prelude}\n" + TEMPLATES.from_string(fault[place]).render(shape=shape, node=node))
            if undo := fault.get("undo", {}).get(place):
                lab.shell(host, f"mkdir -p {_UNDO}; echo {shlex.quote(undo)} >{_UNDO}/{name.lower()}")
    if fault.get("restart"):
        lab.restart()
    if "then" in fault:
        lab.shell(node, f"{prelude}\n{fault['then']}")
    return f"Broke {node if 'node' in fault or fault.get('of_node') else 'the lab'}: {fault['about']}."
