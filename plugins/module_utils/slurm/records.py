"""Parse what scontrol and sacctmgr print. The text forms are used because 22.05 has no JSON for them."""

import re
from typing import Dict, List, Match

from ..base.digests import masked_reason
from ..base.hostlist import expand, expand_ids
from ..contracts.resources import Gres, Placement

Record = Dict[str, str]

OUT_OF_SERVICE = ("INVALID_REG", "DOWN", "FAIL", "NOT_RESPONDING", "UNKNOWN", "FUTURE", "DRAIN", "REBOOT_ISSUED")
POWERED_OFF = ("POWERED_DOWN", "POWERING_DOWN", "POWER_DOWN")

_PAIR = re.compile(r"(?:^|\s)([A-Za-z][\w:/]*)=(\S*)")
_NEXT_LINE = "\n" + " " * 10  # how scontrol goes on with a reason of several lines
_REASON = re.compile(rf"(?m)^ *Reason=(.*?)(?: \[([^\[\]]*)@[^\[\]@]*\])?$((?:{_NEXT_LINE}.*)*)")
_DETAIL = re.compile(r"(?m)^\s+Nodes=(\S+) CPU_IDs=(\S*) Mem=(\d*)\S* GRES=(\S*)")
_GRES = re.compile(r"([^:,()]+)((?::(?:\(null\)|[^:,()]+))*)(?:\(([^)]*)\))?")
_UNSET = ("(null)", "N/A", "(null type)")


def pairs(text: str) -> Record:
    """The first value of each key wins, so that free text further on cannot replace a real one."""
    return {key: "" if value in _UNSET else value for key, value in reversed(_PAIR.findall(text))}


def one_per_line(text: str, key: str) -> Dict[str, Record]:
    return {record[key]: record for record in map(pairs, text.splitlines()) if key in record}


def without_notes(text: str) -> str:
    """`scontrol show node` without Comment and Extra, which are a site's own text and come last in a node's record."""
    return re.sub(r"(?ms)^   (?:Comment|Extra)=.*?(?=^\nNodeName=|\Z)", "", text)


def to_collect(text: str) -> str:
    """`scontrol show node` as it may leave the host. A reason is masked by itself, so that Slurm's stamp stays."""

    def hide(found: Match[str]) -> str:
        reason = found[1] + found[3].replace(_NEXT_LINE, "\n")
        first, *others = masked_reason(reason).split("\n")
        before, stamp = text[found.start() : found.start(1)], text[found.end(1) : found.start(3)]
        return before + first + stamp + "".join(_NEXT_LINE + line for line in others)

    text = without_notes(text)
    return _REASON.sub(hide, text)


def nodes(text: str) -> Dict[str, Record]:
    """Each record also has `Reason`, whole, and `ReasonUser`, who set it."""
    found = {}
    for block in re.split(r"(?m)^NodeName=", without_notes(text))[1:]:
        reason = _REASON.search(block)
        lines = [line.strip() for line in ("NodeName=" + _REASON.sub("", block, 1)).splitlines()]
        record = pairs(" ".join(line for line in lines if not line.startswith("OS=")))
        record.update(Reason="", ReasonUser="")
        if reason:
            record.update(Reason=reason[1] + reason[3].replace(_NEXT_LINE, "\n"), ReasonUser=reason[2] or "")
        found[record["NodeName"]] = record
    return found


def states(node: Record) -> List[str]:
    return node["State"].replace("*", "+NOT_RESPONDING").split("+")


def settings(text: str) -> Record:
    lines = (line.partition(" = ") for line in text.splitlines())
    return {key.strip(): "" if value.strip() in _UNSET else value.strip() for key, equals, value in lines if equals}


def count(text: str) -> int:
    """A count as Slurm prints it, with K, M and so on for powers of 1024."""
    power = "KMGTP".find(text[-1].upper()) + 1
    return int(float(text[:-1]) * 1024**power) if power else int(text)


def tres(text: str) -> Dict[str, int]:
    """cpu=4,gres/gpu=2"""
    return {name: count(value) for name, __, value in (item.rpartition("=") for item in text.split(",")) if name}


def gres(text: str) -> List[Gres]:
    """gpu:a100:4(S:0-1), gpu:2(IDX:0-1), or from 23.02 on mps:25(25/100,0/100)."""
    found = []
    for name, tail, detail in _GRES.findall(text):
        fields = [field for field in tail.split(":")[1:] if field not in ("(null)", "no_consume")]
        number = count(fields.pop()) if fields and re.fullmatch(r"\d+[KMGTP]?", fields[-1]) else 1
        if re.fullmatch(r"IDX:[\d,-]+", detail):
            indexes = expand_ids(detail[4:])
        else:
            shares = re.findall(r"(\d+)/\d+", detail)
            indexes = [index for index, share in enumerate(shares) if int(share)]
        found.append(Gres(name, fields[0] if fields else "", number, indexes))
    return found


def placements(job: str) -> Dict[str, Placement]:
    """What `scontrol -d show job` says that a running job has on each node."""
    return {
        node: Placement(expand_ids(cpus), gres(allocated), int(memory or 0))
        for names, cpus, memory, allocated in _DETAIL.findall(job)
        for node in expand(names)
    }
