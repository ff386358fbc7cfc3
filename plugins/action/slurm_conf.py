"""Module slurm_conf: read the host, check the candidate here, and write it there."""

import os

from ..module_utils.base.errors import ClusterError
from ..module_utils.contracts.rollout import NamedPath
from ..module_utils.contracts.typed import Json
from ..module_utils.slurm import named_paths
from ..modules.slurm_conf import DOCUMENTATION
from ..plugin_utils.ansible_glue.editing import FilesAction
from ..plugin_utils.configure.change import Change, refuse, settings_change
from ..plugin_utils.schedulers.node import runs


class ActionModule(FilesAction):
    def act(self, arguments: Json) -> Json:
        options = self.options(DOCUMENTATION, arguments)
        folder, name = os.path.split(options["path"] or "")
        file = options["file"] or ("cgroup.conf" if name == "cgroup.conf" else "slurm.conf")
        if file == "cgroup.conf" and (options["gres"] or name not in ("", file)):
            raise ClusterError("cgroup.conf has no Gres=, and Slurm reads it under no other name.")
        edit = settings_change(options["settings"], options["include"], options["gres"])
        slurm_conf = f"{folder}/slurm.conf" if name and file == "cgroup.conf" else options["path"]
        snapshot, files, own_node = self.read(slurm_conf)
        change = Change(snapshot, {file: edit})
        if not change.texts:
            return {"reload": "none"}
        # Only the node's own gres.conf says what it has, and a host that is no node may have none.
        nodes = [own_node] if own_node else files.named_nodes
        refuse(change.objections([node for node in nodes if node in files.nodes], {}, options["ignore_checks"]))
        request = change.request(try_as="")
        if named_paths.CHECK not in options["ignore_checks"]:
            request["named"] = _newly_named(change, own_node)
        return self.write(change, request, options["backup"])


def _newly_named(change: Change, node: str) -> list[NamedPath]:
    """What the change makes slurm.conf name, and this host needs."""
    roles = named_paths.roles(bool(node), runs(change.snapshot, "slurmctld"))
    before = named_paths.needed(change.before.slurm, roles, node, {}, set())
    return [need for need in named_paths.needed(change.after.slurm, roles, node, {}, set()) if need not in before]
