"""Slurm behind the interface that planners and checks use."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from ....module_utils.base.durations import MINUTE
from ....module_utils.base.hostlist import fold
from ....module_utils.contracts.changes import Change, Loan, Reservation
from ....module_utils.contracts.cluster_state import SlurmState
from ....module_utils.contracts.job import EACH, Job, SubmitTarget
from ....module_utils.contracts.results import JobResult
from ....module_utils.slurm import drains
from ....module_utils.slurm.accounting.fields import lineage
from ...core.finding import NODES, Finding, failed
from ..access import Access, SubmitSettings
from ..cluster import Allowance, Features, Leak, Wording
from ..node import Node
from . import access, targets
from .accounting import Limit, limits_of
from .controller import Controller
from .observation import SlurmObservation

RUN_MINUTES = 10
_PROLOG = re.compile(r"Prolog(\[\d+\])?")


class SlurmCluster(Controller):
    scheduler = "Slurm"
    module = "_slurm"
    features = Features(
        step_resources=True,
        held_and_batch_jobs=True,
        gpu_types=True,
        node_files=True,
        qos=True,
        draining=True,
        provisioning=False,
        mpi_plugins=True,
        gpu_only_partitions=True,
    )
    wording = Wording(
        partition="partition",
        gpu_settings="slurm.conf and gres.conf",
        read_node_log=f"See slurmd's log on {NODES}.",
        no_gpu_node="Check --limit, validate_nodes and Gres= in slurm.conf.",
        remake_device_file=(
            f"Run `nvidia-smi` as root on {NODES} to make it again, and have nvidia-persistenced start before slurmd."
        ),
        check_device_files=(
            f"Check the device files on {NODES}: that they exist, their mode, and that File= names them."
        ),
        check_gpu_variable=f"Check the vendor in Flags= of gres.conf on {NODES}, and any TaskProlog that sets {{}}.",
        check_gpu_sharing=f"Check that gres.conf on {NODES} names each device once, and that devices are constrained.",
        check_request=f"Compare `scontrol show node {NODES}` with the partition's limits and with gres.conf.",
        satisfy_site_rules=(
            "Give it what it wants with validate_account, validate_qos, validate_partition or validate_submit_options."
        ),
        get_past_queue=(
            "Other jobs wait ahead. At level changes the run reserves idle nodes; or name one in validate_reservation."
        ),
        spool_setting="SlurmdSpoolDir",
        raise_limit=(
            f"Set Limit{{0}}=infinity for slurmd on {NODES}, and PropagateResourceLimitsExcept={{0}} in slurm.conf."
        ),
        declare_memory=f"Give {NODES} a RealMemory in slurm.conf, a little below what `slurmd -C` prints there.",
        confine_memory=f"Set ConstrainRAMSpace=yes in cgroup.conf on {NODES}, with task/cgroup in TaskPlugin.",
        confine_cpus=f"Set ConstrainCores=yes in cgroup.conf on {NODES}, with task/cgroup in TaskPlugin.",
        track_processes=f"Set ProctrackType=proctrack/cgroup in slurm.conf on {NODES}, and restart the daemons.",
    )

    def __init__(self, state: SlurmState) -> None:
        super().__init__(state)
        # Thousands of nodes are in the same few partitions.
        self._target = cache(lambda settings, partitions: targets.choose(self, settings, partitions))

    @staticmethod
    def module_options(slurm_bin: str) -> dict[str, str]:
        return {"slurm_bin": slurm_bin}

    @property
    def reservation_names(self) -> set[str]:
        return set(self.reservations)

    @property
    def has_accounting(self) -> bool:
        return bool(self.accounting.state)

    @property
    def records_jobs(self) -> bool:
        return self.has_accounting and "nojobs" not in self.words("AccountingStorageEnforce")

    @property
    def nodes_know_only_the_job_user(self) -> bool:
        return "enable_nss_slurm" in self.words("LaunchParameters")

    @property
    def scratch_folders(self) -> list[str]:
        # %n and %h stand for names that differ from node to node.
        return sorted({folder for folder in ("/tmp", self.config.get("TmpFS")) if folder and "%" not in folder})

    def access(self, node: Node, settings: SubmitSettings) -> Access:
        return access.to_node(self, settings, self.nodes[node.name], self._target(settings, node.partitions))

    def fit(self, job: Job, position: int) -> Job:
        if job.place == EACH:
            return job
        return job._replace(excluded=fold(self.members[job.target.partition] - set(job.nodes)))

    @property
    def takes_gpu_totals(self) -> bool:
        return self.cons_tres

    def limits(self, target: SubmitTarget) -> list[Limit]:
        """The GPU limits that the database sets on our jobs there."""
        association = self.accounting.association(self.user, target.account, target.partition)
        return self.accounting.binding(association, target.qos, self.partitions[target.partition].get("QoS", ""))

    def allowance(self, node: Node, target: SubmitTarget, tres: str, per_node: bool, per_job: bool) -> Allowance | None:
        if not self.enforces_limits:
            return None
        names = [tres]
        if tres == "gres/gpu":
            names += [f"{tres}:{name}" for name in node.gpu_types]
        counts = {"MaxTRESPerNode": per_node, "MaxTRES": per_job}
        limits = [limit for limit in self.limits(target) if limit.tres in names and counts.get(limit.kind, True)]
        tightest = min(limits, key=lambda limit: limit.value, default=None)
        return Allowance(tightest.value, str(tightest)) if tightest else None

    def _tightest(self, target: SubmitTarget, option: str) -> Limit | None:
        """Of our associations' and QOS's limits whose names match. One that another overrides counts too."""
        state = self.accounting.state
        association = self.accounting.association(self.user, target.account, target.partition)
        if not self.enforces_limits or association not in state:
            return None
        qos = (target.qos, self.partitions[target.partition].get("QoS", "").lower())
        holders = [*lineage(state, association), *(("qos", name) for name in qos)]
        limits = (limit for key in holders for limit in limits_of(key, state.get(key, {})))
        return min((one for one in limits if re.fullmatch(option, one.option)), key=lambda one: one.value, default=None)

    def jobs_at_once(self, target: SubmitTarget) -> Allowance | None:
        limit = self._tightest(target, r"(grp|max)_(submit_)?jobs(_per_\w+)?")
        return Allowance(limit.value, str(limit)) if limit else None

    def longest_job(self, nodes: Sequence[Node], target: SubmitTarget) -> int:
        minutes = [self.max_minutes(target.partition)]
        if wall := self._tightest(target, "max_wall"):
            minutes.append(wall.value // MINUTE)
        # A job starts only if it can end before the next reservation, and the run's last jobs start some minutes on.
        coming = (self.next_reservation[node.name] for node in nodes if node.name in self.next_reservation)
        minutes += [reservation.seconds // MINUTE - RUN_MINUTES for reservation in coming]
        return max(1, min(minutes))

    def schedules_memory(self, target: SubmitTarget) -> bool:
        return "MEMORY" in self.select_parameters(target.partition)

    def memory_share(self, node: Node, target: SubmitTarget, jobs: int, most_mb: int) -> int:
        # Where memory is counted, a job's default can be all of it.
        return max(1, min(most_mb, node.memory_mb // jobs)) if self.schedules_memory(target) else 0

    def default_memory_is_too_much(self, node: Node, target: SubmitTarget) -> bool:
        default = self.default_memory_per_cpu(target.partition) * node.cpus
        return bool(default) and default > int(self.nodes[node.name].record["RealMemory"])

    def reservations_for(self, jobs: Sequence[Job], settings: SubmitSettings, minutes: int) -> list[Change]:
        def nodes_in(name: str) -> list[str]:
            return sorted({node for job in jobs if job.target.reservation == name for node in job.nodes})

        changes: list[Change] = []
        if nodes := nodes_in(name := settings.tag):
            # It expires, so that a killed run does not keep good nodes from their users.
            what = f"reservation {name} of {fold(nodes)}"
            changes.append(
                Reservation(kind="reservation", what=what, name=name, nodes=nodes, options=[f"Duration={minutes}"])
            )
        if nodes := nodes_in(name := access.loan_name(settings)):
            what = f"drained {fold(nodes)} resumed inside reservation {name}"
            changes.append(
                Loan(kind="borrow", what=what, name=name, reasons={node: self.nodes[node].reason for node in nodes})
            )
        return changes

    def observation(self, result: JobResult) -> SlurmObservation[Any]:
        return SlurmObservation(**result)

    def leak(self, node: Node) -> Leak:
        files = node.files
        if files and not files.cgroup.is_on("constraindevices"):
            line = files.cgroup.settings.get("constraindevices") or f"{files.cgroup.path} has no ConstrainDevices"
            fix = f"Set ConstrainDevices=yes in cgroup.conf on {NODES}, then run scontrol reconfigure."
            return Leak("ConstrainDevices is off", [str(line)], fix)
        if files and "cgroup" not in files.slurm.value("taskplugin").lower():
            line = files.slurm.settings.get("taskplugin") or f"{files.slurm.path} has no TaskPlugin"
            return Leak(
                "TaskPlugin lacks task/cgroup", [str(line)], "Add task/cgroup to TaskPlugin, and restart the daemons."
            )
        fix = f"Check that gres.conf on {NODES} lists every GPU, and that slurmd has read its files since they changed."
        return Leak("", [], fix)

    def blames_script(self, reason: str, set_by: str | None) -> bool:
        # Version 0.2.0 did not save who set the reason.
        user = self.config.get("SlurmUser", "").partition("(")[0] if set_by is None else set_by
        return drains.slurms_cause(reason, user, self.config) in (drains.SCRIPT, drains.JOB)

    def refused_registration(self, node: Node) -> Finding | None:
        shown = self.nodes[node.name]
        if "INVALID_REG" not in shown.states and self.slurms_cause(shown) != drains.GRES:
            return None
        fix = f"Run `slurmd -G` on {NODES} and correct what it reports."
        if self.slurms_cause(shown) == drains.HARDWARE:
            fix = f"Compare `slurmd -C` on {NODES} with the node's line in slurm.conf, which may not promise more."
        return failed(
            f"Slurm took the node out: {node.reason or 'its registration is invalid'}",
            evidence=[f"{node.name}: State={shown.record['State']} Gres={node.gres_as_shown}"],
            fix=f"{fix} Restart slurmd, then resume the node.",
        )

    def wrong_daemon_user(self, node: Node) -> Finding | None:
        uid = self.other_slurm_uid(node)
        if uid is None:
            return None
        return failed(
            f"SlurmUser is uid {uid} here and {self.slurm_uid} on the controller, so slurmd refuses its requests",
            evidence=[f"the controller has SlurmUser={self.config['SlurmUser']}"],
            fix=f"Give that user uid {self.slurm_uid} on {NODES}, with its files, and restart slurmd.",
        )

    def without_partition(self, node: Node) -> Finding | None:
        states = {name: self.partitions.get(name, {}).get("State", "UP") for name in node.partitions}
        if "UP" in states.values():
            return None
        evidence = [f"partition {name} is {state}" for name, state in states.items()]
        return failed(
            "the node is in no partition that can run jobs",
            evidence=evidence or [f"{node.name} has no Partitions="],
            fix=f"Add {NODES} to a partition's Nodes= in slurm.conf, or set the partition's State=UP.",
        )

    @property
    def prologs(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.config.items() if _PROLOG.fullmatch(key) and value]
