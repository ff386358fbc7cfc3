"""The former home of module_utils/slurm/versions.py. Delete this file once nothing imports it."""

from ...module_utils.slurm.versions import ONE_SOCKET, RELOAD_RESTARTS, TRES_PER_TASK, known_defect, version_of, written

__all__ = ["ONE_SOCKET", "RELOAD_RESTARTS", "TRES_PER_TASK", "known_defect", "version_of", "written"]
