"""Which hosts should be alike. That goes by what the scheduler was told, which a hardware fault does not change."""

from collections.abc import Iterable

from .fleet import Fleet, Host


def classes(fleet: Fleet) -> list[list[Host]]:
    chosen: dict[str, list[Host]] = {}
    declared: dict[tuple[object, ...], list[Host]] = {}
    for host in (host for host in fleet.hosts.values() if host.sections):
        if host.chosen_class or (host.controller and not host.node):
            chosen.setdefault(host.chosen_class, []).append(host)
        elif host.node:
            declared.setdefault((_cpus(fleet, host), tuple(host.node.gpu_types), host.node.gpus), []).append(host)
    families: dict[tuple[object, ...], dict[object, list[Host]]] = {}
    for (cpus, types, count), hosts in declared.items():
        for model, alike in _by_model(hosts, typed=bool(types)).items():
            families.setdefault((cpus, types, model), {})[count] = alike
    return [*chosen.values(), *(hosts for family in families.values() for hosts in _with_stragglers(family.values()))]


def _cpus(fleet: Fleet, host: Host) -> object:
    assert host.node
    if fleet.cluster.scheduler == "Slurm":
        return host.node.sockets, host.node.cores, host.node.threads
    # PBS takes ncpus from the mom, so a node with its threads switched off would be a class of its own.
    return host.sections["system"].values.get("cpus", "").rpartition(",")[0]


def _stray(few: list[Host], many: list[Host]) -> bool:
    return len(few) < len(many) and (len(few) == 1 or len(few) * 10 <= len(many))


def _by_model(hosts: list[Host], typed: bool) -> dict[str, list[Host]]:
    """A node that shows no card joins the most, and so does a stray one that claims their type."""
    found: dict[str, list[Host]] = {}
    for host in hosts:
        found.setdefault(host.model, []).append(host)
    usual = max(found, key=lambda model: (bool(model), len(found[model])))
    for model in [model for model in found if model != usual]:
        if not model or (typed and len(found[model]) == 1 < len(found[usual])):
            found[usual] += found.pop(model)
    return found


def _with_stragglers(groups: Iterable[list[Host]]) -> list[list[Host]]:
    """A node that lost a card is often declared with one fewer, to get it back to work. Half as many is a design."""

    def gpus(hosts: list[Host]) -> int:
        return hosts[0].node.gpus if hosts[0].node else 0

    found: list[list[Host]] = []
    for hosts in sorted(groups, key=len, reverse=True):
        home = next(
            (many for many in found if _stray(hosts, many) and gpus(hosts) < gpus(many) < 2 * gpus(hosts)), None
        )
        if home:
            home += hosts
        else:
            found.append(hosts)
    return found
