"""Which hosts should be alike. That goes by what the scheduler was told, which a hardware fault does not change."""

from collections.abc import Iterable

from .fleet import Fleet, Host


def classes(fleet: Fleet) -> list[list[Host]]:
    chosen: dict[str, list[Host]] = {}
    declared: dict[tuple[object, ...], list[Host]] = {}
    for host in fleet.hosts.values():
        if not host.sections:
            continue
        if host.chosen_class or (host.controller and not host.node):
            chosen.setdefault(host.chosen_class, []).append(host)
        elif host.node:
            key = (fleet.scheduler.cpu_class(host), tuple(host.node.gpu_types), host.node.gpus)
            declared.setdefault(key, []).append(host)
    families: dict[tuple[object, ...], dict[object, list[Host]]] = {}
    for (cpus, types, count), hosts in declared.items():
        for model, alike in _by_model(hosts, typed=bool(types)).items():
            families.setdefault((cpus, types, model), {})[count] = alike
    return [*chosen.values(), *(hosts for family in families.values() for hosts in _with_stragglers(family.values()))]


def _by_model(hosts: list[Host], typed: bool) -> dict[str, list[Host]]:
    """A node that shows no card joins the usual model. So does a single odd one, if all are declared as one type."""
    by_model: dict[str, list[Host]] = {}
    for host in hosts:
        by_model.setdefault(host.model, []).append(host)
    usual = max(by_model, key=lambda model: (bool(model), len(by_model[model])))
    for model in list(by_model):
        is_single = len(by_model[model]) == 1 < len(by_model[usual])
        if model != usual and (not model or (typed and is_single)):
            by_model[usual] += by_model.pop(model)
    return by_model


def _with_stragglers(groups: Iterable[list[Host]]) -> list[list[Host]]:
    """Of groups that differ only in their number of GPUs, a small one joins the class that it lost cards from."""
    merged: list[list[Host]] = []
    for hosts in sorted(groups, key=len, reverse=True):
        home = next((many for many in merged if _lost_cards(hosts, many)), None)
        if home:
            home += hosts
        else:
            merged.append(hosts)
    return merged


def _lost_cards(few: list[Host], many: list[Host]) -> bool:
    """A node that lost a card is often declared with one fewer, to get it back to work.

    A node with half as many GPUs is another node type, not one that lost cards.
    """
    are_few = len(few) < len(many) and (len(few) == 1 or len(few) * 10 <= len(many))
    return are_few and _gpus(few) < _gpus(many) < 2 * _gpus(few)


def _gpus(hosts: list[Host]) -> int:
    return hosts[0].node.gpus if hosts[0].node else 0
