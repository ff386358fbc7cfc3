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
from ..schedulers.pbs.cluster import PbsCluster
from ..validate.run import Run
from . import pbs
from .wanted import entry_of

HEADER = "---\n# Cluster {} as it is now. Save this as group_vars/all/clusterproof.yml, or pass it with -e @FILE.\n"


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Without this tag, Ansible would evaluate the cluster's text as a template.
        tag = "!unsafe" if re.search(r"{[{%#]", data) else "tag:yaml.org,2002:str"
        return self.represent_scalar(tag, data, style="|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def variables(run: Run, users: bool) -> str:
    cluster = run.cluster
    if not cluster.name:
        raise ClusterError(f"Nothing was exported: {cluster.error or 'no host has a scheduler'}.")
    exported = pbs.variables(cluster) if isinstance(cluster, PbsCluster) else _slurm_variables(run, users)
    left_out: list[str] = []
    exported = _without_secrets(exported, "", left_out)
    notes = "".join(f"# Left out, because it seems to hold a secret: {plain(place)}\n" for place in left_out)
    return (
        HEADER.format(cluster.name)
        + notes
        + yaml.dump(exported, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
    )


def _without_secrets(value: Any, place: str, left_out: list[str]) -> Any:
    """Leave out each masked value, because `configure` would write the mask back. `left_out` gets their places."""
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
    accounting = run.slurm.accounting
    if accounting.error:
        raise ClusterError(f"Nothing was exported: {accounting.error}.")
    if unread := [host for host, snapshot in run.snapshots.items() if "error" in snapshot]:
        raise ClusterError(f"Nothing was exported: {fold(unread)} could not be read. Leave that out with --limit.")
    alike: dict[str, list[str]] = {}
    for node in run.scope:
        if not node.files or not node.files.declared(node.name):
            continue
        options = {
            "gres": [entry_of(line) for line in node.files.lines(node.name) if line.get("name")],
            "autodetect": node.files.autodetect(node.name),
        }
        if given := {key: value for key, value in options.items() if value}:
            alike.setdefault(json.dumps(given), []).append(node.name)
    exported: Json = {"configure_nodes": {fold(names): json.loads(text) for text, names in alike.items()}}
    if accounting.present:
        exported["configure_accounting"] = declaration_of(accounting.state, users)
    return exported
