"""Module slurm_gres: read the host, check the candidate here, and write it there."""

from collections import Counter

from ..module_utils.base.errors import ClusterError
from ..module_utils.contracts.rollout import Edits
from ..module_utils.contracts.typed import Json
from ..modules.slurm_gres import DOCUMENTATION
from ..plugin_utils.ansible_glue.editing import FilesAction, with_off
from ..plugin_utils.configure import wanted
from ..plugin_utils.configure.change import Change, declaring, gres_change, is_shared, refuse
from ..plugin_utils.validate.offline import node_from_files


class ActionModule(FilesAction):
    def act(self, arguments: Json) -> Json:
        options = self.options(DOCUMENTATION, with_off(arguments))
        if not (options["gres"] or options["discover"] or options["autodetect"]):
            raise ClusterError("There is nothing to do: give gres, discover or autodetect.")
        needs = {"wanted": wanted.devices_named(options["gres"]), "detects": bool(options["autodetect"])}
        snapshot, files, own_node = self.read(options["slurm_conf"], options["path"], **needs)
        name = self.node(options["node"] or own_node, files)
        if options["discover"] and name != own_node:
            raise ClusterError(f"The GPUs of {name} can be discovered only on {name}. Use role configure for that.")
        goal = {name: wanted.wanted(node_from_files(name, snapshot), files, options, Change(snapshot, {}).version)}
        shared = options["shared"]
        if shared is None:
            shared = is_shared(snapshot, files) or name != own_node
        change = Change(snapshot, {"gres.conf": gres_change(goal, name, shared)})
        result: Json = {"node": name, "gres": goal[name].gres}
        if not change.texts:
            return {**result, "reload": "none"}
        assumed: Edits = {"slurm.conf": declaring(goal)}
        machines = {name: snapshot} if name == own_node else {}
        refuse(Change(snapshot, change.edits | assumed).objections([name], machines, options["ignore_checks"]))
        named = {item.name for item in files.declared(name)}
        disagrees = Counter(files.declared(name)) != Counter(item for item in goal[name].declared if item.name in named)
        if disagrees and not options["slurm_conf_follows"]:
            raise ClusterError(
                f"Nothing was written: these lines need Gres={goal[name].gres}, and {files.nodes[name]['gres']}. "
                "Set slurm_conf_follows if that is about to change, or use role configure, which changes both."
            )
        request = change.request(try_as=name if name == own_node else "")
        request["assume"] = assumed
        return result | self.write(change, request, options["backup"])
