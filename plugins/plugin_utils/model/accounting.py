"""The GPU limits in the accounting database, and which of them bind a given job."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...module_utils.command import Json
from ...module_utils.slurm import records, view
from ...module_utils.slurm.records import Record

TAG = "clusterproof-"  # with a run's id, the name of all that the run makes

# The pending reason that Slurm gives for each kind of limit.
ASSOCIATION_REASONS = {
    "GrpTRES": "AssocGrpGRES",
    "MaxTRES": "AssocMaxGRESPerJob",
    "MaxTRESPerNode": "AssocMaxGRESPerNode",
}
QOS_REASONS = {
    "GrpTRES": "QOSGrpGRES",
    "MaxTRES": "QOSMaxGRESPerJob",
    "MaxTRESPerNode": "QOSMaxGRESPerNode",
    "MaxTRESPU": "QOSMaxGRESPerUser",
    "MaxTRESPA": "MaxGRESPerAccount",
}
_GPU_TRES = re.compile(r"gres/(gpu|mps|shard)(:.+)?")


@dataclass(frozen=True)
class Limit:
    holder: str  # as sacctmgr names it: "qos name=short", "user name=alice account=staff"
    kind: str
    tres: str
    value: int

    @property
    def on_qos(self) -> bool:
        return self.holder.startswith("qos ")

    @property
    def reason(self) -> str:
        return (QOS_REASONS if self.on_qos else ASSOCIATION_REASONS)[self.kind]

    def __str__(self) -> str:
        return f"{self.kind} {self.tres}={self.value} on {self.holder.replace(' name=', ' ')}"


def _limits(record: Record) -> list[Limit]:
    if "Name" in record:
        holder = f"qos name={record['Name']}"
    elif record["User"]:
        partition = f" partition={record['Partition']}" if record["Partition"] else ""
        holder = f"user name={record['User']} account={record['Account']}{partition}"
    else:
        holder = f"account name={record['Account']}"
    return [
        Limit(holder, kind, tres, value)
        for kind in QOS_REASONS
        if "gres/" in record.get(kind, "")
        for tres, value in records.tres(record[kind]).items()
        if _GPU_TRES.fullmatch(tres)
    ]


def _lasting(text: str, columns: tuple[str, ...]) -> list[Record]:
    """Without the temporary accounts and QOS of other runs."""
    return [row for row in records.table(text, columns) if not re.match(TAG + "[0-9a-f]{8}-", row[columns[0]])]


class Accounting:
    def __init__(self, raw: Json) -> None:
        self.error: str = raw.get("error", "")
        self.present = bool(raw)
        self.associations = _lasting(raw.get("associations", ""), view.ASSOCIATION_COLUMNS)
        self.own = _lasting(raw.get("own", ""), view.ASSOCIATION_COLUMNS)  # with what they inherit
        self.qos = {qos["Name"]: qos for qos in _lasting(raw.get("qos", ""), view.QOS_COLUMNS)}
        self.user = next(iter(records.table(raw.get("user", ""), view.USER_COLUMNS)), {})
        self._by_key = {(row["Account"], row["User"], row["Partition"]): row for row in self.associations}

    @cached_property
    def limits(self) -> list[Limit]:
        return [limit for record in (*self.associations, *self.qos.values()) for limit in _limits(record)]

    def association(self, account: str, user: str, partition: str) -> Record | None:
        return self._by_key.get((account, user, partition)) or self._by_key.get((account, user, ""))

    def lineage(self, association: Record | None) -> Iterator[Record]:
        """The association, then its account and every account above that."""
        while association:
            yield association
            above = association["Account"] if association["User"] else association["ParentName"]
            association = self._by_key.get((above, "", ""))

    def allowed_qos(self, association: Record) -> list[str]:
        """The default first. A list is inherited whole, or changed by entries such as +long and -short."""
        chain = list(self.lineage(association))
        allowed: set[str] = set()
        for entries in (row["QOS"].split(",") for row in reversed(chain) if row["QOS"]):
            allowed = {name for name in entries if name[0] not in "+-"} or allowed
            allowed |= {name[1:] for name in entries if name[0] == "+"}
            allowed -= {name[1:] for name in entries if name[0] == "-"}
        default = next((row["DefaultQOS"] for row in chain if row["DefaultQOS"]), "normal")
        return sorted(allowed, key=lambda name: (name != default, name))

    def association_limits(self, association: Record | None) -> list[Limit]:
        """Every group limit up the tree holds. Of the others, only the nearest does."""
        found: dict[object, Limit] = {}
        for limit in (limit for row in self.lineage(association) for limit in _limits(row)):
            found.setdefault(limit if limit.kind == "GrpTRES" else (limit.kind, limit.tres), limit)
        return list(found.values())

    def qos_limits(self, qos: str, partition_qos: str) -> list[Limit]:
        order = [partition_qos, qos]
        if "overpartqos" in self.qos.get(qos, {}).get("Flags", "").lower():
            order.reverse()
        found: dict[tuple[str, str], Limit] = {}
        for limit in (limit for name in order if name in self.qos for limit in _limits(self.qos[name])):
            found.setdefault((limit.kind, limit.tres), limit)
        return list(found.values())

    def binding(self, association: Record | None, qos: str, partition_qos: str) -> list[Limit]:
        return first_defined(self.qos_limits(qos, partition_qos), self.association_limits(association))


def first_defined(on_qos: Sequence[Limit], on_association: Sequence[Limit]) -> list[Limit]:
    """The limits in force for a job. The first one defined wins, not the tightest, and a QOS comes first."""
    defined = {(limit.kind, limit.tres) for limit in on_qos}
    return [*on_qos, *(limit for limit in on_association if (limit.kind, limit.tres) not in defined)]
