"""Slurm's bracket notation, for node names and device files: gpu[01-04,07], /dev/nvidia[0-3]."""

import itertools
import re
from typing import Dict, Iterable, List, Tuple

MAX_RANGE = 64 * 1024  # Slurm's own limit for one range
MAX_NAMES = 200_000

_ITEM = re.compile(r"(?:[^\s,\[\]]|\[[^\[\]]*\])+")
_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")
_NUMBERED = re.compile(r"(.*?)([0-9]{1,18})")


class HostlistError(ValueError):
    pass


def expand(text: str) -> List[str]:
    """Order and repeats are kept, because the order of File= numbers the GPUs."""
    if "[" not in text and "]" not in text:
        return text.replace(",", " ").split()
    if _ITEM.sub("", text).strip(", \t\n"):
        raise HostlistError(f"{text[:80]} has unbalanced brackets")
    names: List[str] = []
    for item in _ITEM.findall(text):
        parts = re.split(r"\[(.*?)\]", item)
        choices = [_numbers(part) if position % 2 else [part] for position, part in enumerate(parts)]
        size = 1
        for choice in choices:
            size *= len(choice)
            if len(names) + size > MAX_NAMES:
                raise HostlistError(f"{text[:80]} stands for more than {MAX_NAMES:,} names")
        names.extend("".join(choice) for choice in itertools.product(*choices))
    return names


def _numbers(ranges: str) -> List[str]:
    numbers: List[str] = []
    for piece in ranges.split(","):
        match = _RANGE.fullmatch(piece)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise HostlistError(f"[{ranges[:80]}] is not a list of ascending decimal ranges")
        low, high = int(match[1]), int(match[2] or match[1])
        if high - low >= MAX_RANGE or len(numbers) > MAX_NAMES:
            raise HostlistError(f"[{ranges[:80]}] is too long: a range holds at most {MAX_RANGE:,} numbers")
        numbers.extend(str(number).zfill(len(match[1])) for number in range(low, high + 1))
    return numbers


def natural(name: str) -> Tuple[str, int, str]:
    """A sort key that puts node2 before node10."""
    match = _NUMBERED.fullmatch(name)
    return (match[1], int(match[2]), name) if match else (name, -1, name)


def fold(names: Iterable[str]) -> str:
    """The sorted set of names, written short."""
    groups: Dict[Tuple[str, bool], List[str]] = {}
    for name in sorted(set(names), key=natural):
        match = _NUMBERED.fullmatch(name)
        groups.setdefault((match[1], True) if match else (name, False), []).append(match[2] if match else "")
    return ",".join(
        prefix + (numbers[0] if len(numbers) == 1 else f"[{_runs(numbers)}]")
        for (prefix, __), numbers in groups.items()
    )


def fold_in_order(names: List[str]) -> str:
    """Written short where that keeps their order."""
    folded = fold(names)
    return folded if expand(folded) == names else ",".join(names)


def _runs(numbers: List[str]) -> str:
    runs: List[List[str]] = []
    for number in numbers:
        if runs and str(int(runs[-1][1]) + 1).zfill(len(runs[-1][0])) == number:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(low if low == high else f"{low}-{high}" for low, high in runs)


def expand_ids(text: str) -> List[int]:
    """0-3,8 as Linux and Slurm write lists of CPUs."""
    return [int(number) for number in _numbers(text.strip())] if text.strip() else []


def fold_ids(ids: Iterable[int]) -> str:
    return _runs([str(number) for number in sorted(set(ids))])
