"""The limits in the accounting database, and which of them bind a given job."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ....module_utils.contracts.cluster_state import AccountingState
from ....module_utils.contracts.job import TAG
from ....module_utils.slurm.accounting.fields import Entries, EntryKey, EntrySettings, allowed_qos, label, lineage

# Each kind of limit on TRES: its name in sacctmgr, and the pending reason on an association and on a QOS.
KINDS = {
    "grp_tres": ("GrpTRES", "AssocGrpGRES", "QOSGrpGRES"),
    "max_tres": ("MaxTRES", "AssocMaxGRESPerJob", "QOSMaxGRESPerJob"),
    "max_tres_per_node": ("MaxTRESPerNode", "AssocMaxGRESPerNode", "QOSMaxGRESPerNode"),
    "max_tres_per_user": ("MaxTRESPU", "", "QOSMaxGRESPerUser"),
    "max_tres_per_account": ("MaxTRESPA", "", "MaxGRESPerAccount"),
}
_GPU_TRES = re.compile(r"gres/(gpu|mps|shard)(:.+)?")
_TEMPORARY = re.compile(TAG + "[0-9a-f]{8}-")


@dataclass(frozen=True)
class Limit:
    holder: EntryKey
    option: str
    tres: str  # nothing for a limit on jobs or time
    value: int

    @property
    def kind(self) -> str:
        return KINDS[self.option][0] if self.option in KINDS else self.option

    @property
    def on_qos(self) -> bool:
        return self.holder[0] == "qos"

    @property
    def reason(self) -> str:
        return KINDS[self.option][2 if self.on_qos else 1]

    def __str__(self) -> str:
        return f"{f'{self.kind} {self.tres}'.strip()}={self.value} on {label(self.holder)}"


def limits_of(holder: EntryKey, settings: EntrySettings) -> list[Limit]:
    limits = []
    for option, values in settings.items():
        if option.startswith(("grp_", "max_", "min_tres")):
            by_tres = values if isinstance(values, dict) else {"": values}
            limits += [Limit(holder, option, tres, value) for tres, value in by_tres.items()]
    return limits


class Accounting:
    def __init__(self, raw: AccountingState) -> None:
        self.error: str = raw.get("error", "")
        self.present = bool(raw)
        # Without the temporary accounts and QOS of other runs.
        entries = raw.get("entries", ())
        self.state: Entries = {tuple(key): settings for key, settings in entries if not any(map(_TEMPORARY.match, key))}

    @cached_property
    def _gpu_limits(self) -> dict[EntryKey, list[Limit]]:
        return {
            key: [
                limit for limit in limits_of(key, settings) if limit.option in KINDS and _GPU_TRES.fullmatch(limit.tres)
            ]
            for key, settings in self.state.items()
        }

    @cached_property
    def limits(self) -> list[Limit]:
        """Those on GPUs and their shares."""
        return [limit for limits in self._gpu_limits.values() for limit in limits]

    @cached_property
    def associations(self) -> list[EntryKey]:
        return [key for key in self.state if key[0] == "association"]

    def of_user(self, user: str) -> list[EntryKey]:
        """Those with the default account first."""
        default = self.state.get(("user", user.lower()), {}).get("default_account")
        return sorted((key for key in self.associations if key[1] == user.lower()), key=lambda key: key[2] != default)

    def association(self, user: str, account: str, partition: str) -> EntryKey:
        in_partition = ("association", user.lower(), account, partition.lower())
        return in_partition if in_partition in self.state else (*in_partition[:3], "")

    def accounts(self, association: EntryKey) -> list[str]:
        """Its account, and each above that."""
        return [key[1] for key in lineage(self.state, association)[1:]]

    def allowed_qos(self, association: EntryKey) -> list[str]:
        """The default first."""
        allowed, default = allowed_qos(self.state, association)
        return sorted(allowed, key=lambda name: (name != (default or "normal"), name))

    def association_limits(self, association: EntryKey) -> list[Limit]:
        """Every group limit up the tree holds. Of the others, only the nearest does."""
        nearest: dict[object, Limit] = {}
        for holder in lineage(self.state, association):
            for limit in self._gpu_limits.get(holder, ()):
                nearest.setdefault(limit if limit.option == "grp_tres" else (limit.option, limit.tres), limit)
        return list(nearest.values())

    def qos_limits(self, qos: str, partition_qos: str) -> list[Limit]:
        order = [partition_qos.lower(), qos]
        if "OverPartQOS" in self.state.get(("qos", qos), {}).get("flags", ()):
            order.reverse()
        return first_defined(*(self._gpu_limits.get(("qos", name), []) for name in order))

    def binding(self, association: EntryKey, qos: str, partition_qos: str) -> list[Limit]:
        return first_defined(self.qos_limits(qos, partition_qos), self.association_limits(association))


def first_defined(first: Sequence[Limit], second: Sequence[Limit]) -> list[Limit]:
    """The first limit defined wins, not the tightest: a partition's QOS, then the job's, then its association."""
    defined = {(limit.option, limit.tres) for limit in first}
    return [*first, *(limit for limit in second if (limit.option, limit.tres) not in defined)]
