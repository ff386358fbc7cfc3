"""Module slurm_gres_info."""

from ..module_utils.base.hostlist import fold_ids
from ..module_utils.contracts.typed import Json
from ..module_utils.node import hardware
from ..modules.slurm_gres_info import DOCUMENTATION
from ..plugin_utils.ansible_glue.editing import FilesAction
from ..plugin_utils.configure.change import Change
from ..plugin_utils.configure.wanted import cores_near, entry_of
from ..plugin_utils.slurm_files.resolve import resolve
from ..plugin_utils.validate.offline import node_from_files


class ActionModule(FilesAction):
    def act(self, arguments: Json) -> Json:
        options = self.options(DOCUMENTATION, arguments)
        snapshot, files, own_node = self.read(options["slurm_conf"], options["path"])
        name = self.node(options["node"] or own_node, files)
        version = Change(snapshot, {}).version
        node = node_from_files(name, snapshot)
        resolution = resolve(files, name, version)
        result: Json = {
            "node": name,
            "declared": node.gres_as_shown,
            "gres": [entry_of(line) for line in files.lines(name) if line.get("name")],
            "autodetect": files.autodetect(name) or "off",
            "counts": {record.name: resolution.total(record.name) for record in resolution.granted},
            "problems": [f"{problem.summary}: {'; '.join(problem.evidence)}" for problem in resolution.problems],
            "gpus": [],
            "driver": "",
        }
        if name == own_node:
            result["gpus"] = [
                {**card._asdict(), "local_cpus": fold_ids(card.local_cpus), "cores": cores_near(node, card, version)}
                for card in node.cards
            ]
            result["driver"] = hardware.driver_version(snapshot["hardware"])
        return result
