"""Stands in for each of a scheduler's commands. It is linked under their names in FOLDER/bin.

If FOLDER/real names the folder of the real commands, it runs them and records what they print. Otherwise it replays
FOLDER/transcript.json, and fails for any command that the real scheduler was not asked.
"""

import fcntl
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

FOLDER = Path(sys.argv[0]).parent.parent
ARGV = [Path(sys.argv[0]).name, *sys.argv[1:]]


def is_question(argv):
    """A question changes nothing, and a runner asks it as often as its timing has it."""
    return argv[0] in ("squeue", "sinfo", "qstat", "qselect", "pbsnodes") or "show" in argv


@contextmanager
def transcript():
    with open(FOLDER / "transcript.json", "r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        entries = json.load(file)
        yield entries
        file.seek(0)
        file.write(json.dumps(entries))
        file.truncate()


def record(real):
    with transcript() as entries:
        position = len(entries)
        entries.append({"argv": ARGV, "out": "", "err": "", "rc": None})
    os.environ.pop("PBS_CONF_FILE", None)
    with open(FOLDER / f"out-{position}", "w+") as out:
        process = subprocess.Popen([f"{real}/{ARGV[0]}", *ARGV[1:]], stdout=out, stderr=subprocess.PIPE, text=True)
        # Line by line, because a runner kills a waiting salloc once it has read the job's id.
        for line in process.stderr:
            with transcript() as entries:
                entries[position]["err"] += line
            print(line, end="", file=sys.stderr, flush=True)
        process.wait()
        out.seek(0)
        text = out.read()
    with transcript() as entries:
        entries[position].update(out=text, rc=process.returncode)
    print(text, end="")
    return process.returncode


def next_answer(entries):
    """Orders must come as they were recorded. A question gets the answers that it got before the next order."""
    orders = [at for at, entry in enumerate(entries) if not is_question(entry["argv"])]
    upcoming = next((at for at in orders if not entries[at].get("replayed")), len(entries))
    if not is_question(ARGV):
        return entries[upcoming] if upcoming < len(entries) and entries[upcoming]["argv"] == ARGV else None
    last_order = max((at for at in orders if at < upcoming), default=-1)
    asked = [at for at in range(upcoming) if entries[at]["argv"] == ARGV]
    fresh = [at for at in asked if at > last_order and not entries[at].get("replayed")]
    if fresh:
        return entries[fresh[0]]
    return entries[asked[-1]] if asked else None


def replay():
    if ARGV[0] == "pbsdsh":
        return subprocess.call(ARGV[ARGV.index("--") + 1 :])
    with transcript() as entries:
        entry = next_answer(entries)
        if not entry:
            sys.exit(f"the real scheduler was not asked this here: {ARGV}")
        entry["replayed"] = True
    if ARGV[0] == "qsub" and entry["out"] and any(_shows_running(entry["out"].strip(), other) for other in entries):
        # A PBS job reports by calling back, so its script really runs.
        job = subprocess.Popen(["/bin/sh"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        job.stdin.write(sys.stdin.buffer.read())
        job.stdin.close()
    print(entry["out"], end="", flush=True)
    print(entry["err"], end="", file=sys.stderr, flush=True)
    if entry["rc"] is None:
        time.sleep(60)
    return entry["rc"]


def _shows_running(job, entry):
    return any(part.startswith(job) and "job_state = R" in part for part in entry["out"].split("Job Id: "))


if __name__ == "__main__":
    sys.exit(record((FOLDER / "real").read_text()) if (FOLDER / "real").exists() else replay())
