"""A running cluster as the variables of role `configure`, so that an existing site can adopt it."""

import json
import re
from typing import Any

import yaml

from ...module_utils.base.errors import ClusterError
from ...module_utils.base.hostlist import fold
from ...module_utils.base.masking import HIDDEN
from ...module_utils.contracts.typed import Json
from ...module_utils.slurm.accounting.database import declaration_of
from ..report.report_text import plain
from ..validate.run import Run
from . import pbs
from .wanted import entry_of

HEADER = "---\n# Cluster {} as it is now. Save this as group_vars/all/clusterproof.yml, or pass it with -e @FILE.\n"


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # A description is not a template.
        tag = "!unsafe" if re.search(r"{[{%#]", data) else "tag:yaml.org,2002:str"
        return self.represent_scalar(tag, data, style="|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def variables(run: Run, users: bool) -> str:
    cluster = run.cluster
    if not cluster.name or cluster.accounting.error:
        raise ClusterError(
            f"Nothing was exported: {cluster.error or cluster.accounting.error or 'no host has a scheduler'}."
        )
    found = pbs.variables(run.pbs) if cluster.scheduler == "PBS" else _slurm_variables(run, users)
    left_out: list[str] = []
    found = _without_secrets(found, "", left_out)
    notes = "".join(f"# Left out, because it seems to hold a secret: {plain(place)}\n" for place in left_out)
    return (
        HEADER.format(cluster.name)
        + notes
        + yaml.dump(found, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
    )


def _without_secrets(value: Any, place: str, left_out: list[str]) -> Any:
    """The hosts have masked such a value, and `configure` would write it back so. What is left out stays as it is."""
    if isinstance(value, list):
        return [_without_secrets(item, place, left_out) for item in value]
    if not isinstance(value, dict):
        return value
    place = f"{place} {value['name']}" if isinstance(value.get("name"), str) else place
    kept = {}
    for key, item in value.items():
        if isinstance(item, str) and HIDDEN in item:
            left_out.append(f"{place} {key}".strip())
        else:
            kept[key] = _without_secrets(item, f"{place} {key}", left_out)
    return kept


def _slurm_variables(run: Run, users: bool) -> Json:
    cluster = run.cluster
    if unread := [host for host, snapshot in run.snapshots.items() if "error" in snapshot]:
        raise ClusterError(f"Nothing was exported: {fold(unread)} could not be read. Leave that out with --limit.")
    alike: dict[str, list[str]] = {}
    for name, files in ((node.name, node.files) for node in run.scope if node.files):
        own: Json = {
            "gres": [entry_of(line) for line in files.lines(name) if line.get("name")],
            "autodetect": files.autodetect(name),
        }
        if files.declared(name) and any(own.values()):
            alike.setdefault(json.dumps({key: value for key, value in own.items() if value}), []).append(name)
    found: Json = {"configure_nodes": {fold(names): json.loads(own) for own, names in alike.items()}}
    if cluster.accounting.present:
        found["configure_accounting"] = declaration_of(cluster.accounting.state, users)
    return found
