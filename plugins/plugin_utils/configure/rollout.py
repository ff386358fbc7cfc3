"""The rollout of a change to Slurm's files, as one state machine.

    try -> write -> restart, wave by wave, or reconfigure -> confirm -> discard -> done
              \\________________________ any failure ______________/
                          put_back -> restart or reconfigure, if a daemon read the new files -> confirm -> done

`try`, `write`, `put_back`, `restart` and `discard` run on many hosts, so Ansible carries them out: it asks `task_for`
each of the `hosts`, and hands what came of it to `advance`. The other steps run through the controller's host.

Each step is written to the journal before it is made, and can be made twice. So `resume` can take over from any point.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, fields
from typing import cast

from ...module_utils.base.errors import ClusterError
from ...module_utils.base.hostlist import fold
from ...module_utils.contracts.rollout import ClusterReading, FilesAnswer, FilesRequest, JournalReading
from ...module_utils.contracts.typed import Json
from ..core import playbook_process
from ..schedulers.slurm.cluster import SlurmCluster
from ..schedulers.submit_host import Call
from . import live_state, node_states
from .change import files_on
from .journal import Journal, Step, Wave
from .plan import refuse_under_jobs
from .reload import listed

MAX_SHOWN = 10
POLL_SECONDS = 0.5
Answers = dict[str, FilesAnswer]  # by host


class JournalLost(ClusterError):
    """The journal cannot be written, so this run may not make another step."""


class StillGoing(ClusterError):
    """A run in progress is left alone."""


class Rollout:
    def __init__(self, journal: Journal, controller: Call, say: Callable[[str], None], run_id: str) -> None:
        self.journal = journal
        self.controller = controller  # calls module _controller on the host of slurmctld
        self.say = say
        self.run_id = run_id
        self._recorded = asdict(journal) if journal.writer else {}

    # The steps.

    def advance(self, answers: Answers) -> None:
        """Go on until hosts have a step to make. Raises, once all that can be undone is, if the rollout has failed."""
        journal = self.journal
        failures = _failures(hosts_of_step(journal), answers)
        if journal.step == "try":
            refuse_failed_try(journal, answers)
            self._enter("write")
            self.say(f"Changing {intent(journal)}. If this run is stopped, run `clusterproof cleanup`.")
        elif journal.step == "discard":
            self._end_after_discard(failures)
        elif journal.step == "put_back":
            self._reload_old_files(answers)
        elif failures and not journal.undoing:
            self._undo(failures)
        else:
            journal.unreached += failures
            self._reload(journal.waves if journal.step == "write" else journal.waves_left[1:])

    def _reload(self, waves: list[Wave]) -> None:
        """Restart the next wave of daemons. With none left, reconfigure if that is the way, and confirm."""
        journal = self.journal
        try:
            if waves:
                self._restart(waves)
                return
            if journal.reload == "reconfigure" and journal.step != "confirm":
                self._reconfigure()
            self._confirm()
            problems = []
        except JournalLost:
            raise
        except ClusterError as error:
            problems = [str(error)]
        if journal.undoing:
            self._end_after_undo(problems)
        elif problems:
            self._undo(problems)
        else:
            self._enter("discard")

    def _restart(self, waves: list[Wave]) -> None:
        journal = self.journal
        if journal.step == "write" or waves[0]["daemon"] == "slurmctld":
            self._check_before_reload()
        journal.waves_left = waves
        journal.restarted.append(waves[0])
        journal.loaded = True
        self._enter("restart")

    def _reconfigure(self) -> None:
        journal = self.journal
        was_loaded = journal.loaded
        for __ in range(3):
            partitions = self._check_before_reload()
            journal.loaded = True
            self._enter("reconfigure")
            if self.controller("reconfigure", {"log": journal.controller_log, "partitions": partitions})["reloaded"]:
                return
            journal.loaded = was_loaded
        raise ClusterError("somebody keeps changing the partitions")

    def _check_before_reload(self) -> str:
        """Raises if the cluster has come to be such that a reload would harm it. Returns the partitions that it saw."""
        journal = self.journal
        try:
            reading = _reading(self.controller, with_files=True)
        except ClusterError:
            if journal.undoing and journal.reload == "restart":
                return ""  # the new files have stopped slurmctld, so it has nothing to lose
            raise
        cluster = SlurmCluster(reading["cluster_state"])
        journal.nodes = node_states.with_admins_changes(journal.nodes, cluster)
        if not journal.loaded:
            refuse_under_jobs(cluster, journal.new_gres)
        losses = live_state.losses(
            files_on("the controller", reading["snapshot"]), cluster, journal.reload, set(journal.declared)
        )
        if losses and not journal.may_reset:
            raise ClusterError(f"a reload would reset what the controller has now: {'; '.join(losses[:MAX_SHOWN])}")
        return reading["cluster_state"]["partitions"]

    def _confirm(self) -> None:
        self._enter("confirm")
        end = time.monotonic() + self.journal.timeout
        while problems := self._outstanding():
            if time.monotonic() > end:
                raise ClusterError("; ".join(problems))
            time.sleep(POLL_SECONDS)
        try:
            self.controller("keep_logging", {"wanted": self.journal.logging})
        except ClusterError as error:
            self.say(f"The controller's log settings are those of slurm.conf again: {error}.")

    def _outstanding(self) -> list[str]:
        journal = self.journal
        try:
            now = self._give_nodes_back()
        except JournalLost:
            raise
        except ClusterError as error:
            return [str(error)]
        expected = journal.expected_gres
        if journal.undoing:
            expected = {name: state["gres"] for name, state in journal.nodes.items()}
        must_start = journal.starts_anew and not journal.undoing
        return node_states.outstanding(journal.nodes, now, set(journal.host_of), expected, must_start)

    def _give_nodes_back(self) -> SlurmCluster:
        """Give their earlier state to the nodes that are valid again, and return the cluster as it then is.

        Between two restarts a node can register against the wrong files, for which Slurm drains it.
        """
        journal = self.journal
        now = read_cluster(self.controller)
        updated = node_states.with_admins_changes(journal.nodes, now)
        if updated != journal.nodes:
            journal.nodes = updated
            self._enter(journal.step)
        if names := node_states.to_give_back(journal.nodes, now):
            slurms = {name: now.nodes[name].reason for name in names}
            earlier = {name: journal.nodes[name]["reason"] for name in names}
            self.controller("give_back", {"slurms": slurms, "earlier": earlier, "journal": journal.path})
            return read_cluster(self.controller)
        return now

    def _end_after_discard(self, failures: list[str]) -> None:
        if failures:
            self._leave_to_cleanup("The daemons have taken the change, but copies of the old files are left.", failures)
        self._end()
        self.say("The daemons have taken the change, and no node went invalid.")
        with suppress(ClusterError):
            if names := node_states.still_out_by_slurm(read_cluster(self.controller)):
                self.say(f"Slurm had drained {fold(names)} before this run. That stays so until you resume it.")

    # Undoing.

    def _undo(self, errors: list[str]) -> None:
        self.journal.errors += errors
        self.journal.undoing = True
        self.journal.unreached = []
        self._enter("put_back")

    def _reload_old_files(self, answers: Answers) -> None:
        journal = self.journal
        journal.unreached = _failures(
            [host for host in hosts_of_step(journal) if journal.hosts[host]["writes"]], answers
        )
        is_needed, waves = self._who_read_new_files()
        edited = [host for host, answer in answers.items() if answer.get("edited")]
        if not is_needed:
            self._end_after_undo([])
        elif edited:
            self._end_after_undo([f"a reload would also load what somebody has edited on {fold(edited)}"])
        else:
            self._reload(waves)

    def _who_read_new_files(self) -> tuple[bool, list[Wave]]:
        """Whether any daemon did, and which to restart. Somebody else may have reloaded after the run was stopped."""
        journal = self.journal
        restarted = {(wave["daemon"], host) for wave in journal.restarted for host in wave["hosts"]}
        # Before 23.11 `scontrol reconfigure` leaves no trace, so after a stop every daemon may have read the files.
        everybody = journal.writer != journal.tag and not journal.starts_anew
        try:
            now = read_cluster(self.controller)
            anew = node_states.started_anew(journal.nodes, now)
            rebooted = now.config.get("BOOT_TIME", "") != journal.boot_time
            invalid = node_states.went_invalid(journal.nodes, now) and not journal.loaded
            everybody = everybody or rebooted or invalid
            restarted |= {("slurmd", journal.host_of[name]) for name in anew if name in journal.host_of}
        except ClusterError as error:
            if not journal.loaded:
                journal.unreached.append(str(error))
        waves: list[Wave] = []
        for wave in journal.waves:
            if hosts := [host for host in wave["hosts"] if everybody or (wave["daemon"], host) in restarted]:
                waves.append({"daemon": wave["daemon"], "hosts": hosts})
        journal.loaded = journal.loaded or everybody or bool(restarted)
        return journal.loaded, waves

    def _end_after_undo(self, left: list[str]) -> None:
        """`left` says why the daemons may not be running the old files. Trying again would not help with that."""
        journal = self.journal
        if journal.unreached:
            problems = [*journal.errors, *journal.unreached, *left]
            self._leave_to_cleanup(
                "The change was not finished, and not all of the old files are back in use.", problems
            )
        self._end()
        if left:
            raise ClusterError(
                "The change was not finished. The old files are back, but not in use.\n"
                f"{listed(journal.errors + left, MAX_SHOWN)}\n"
                "Once that is put right, reload Slurm, and resume the nodes that it has drained."
            )
        if journal.writer == journal.tag:
            raise ClusterError(
                f"The change failed, so the old files are back in use.\n{listed(journal.errors, MAX_SHOWN)}"
            )
        self.say(f"Undid what the stopped run {journal.tag} of configure left: the old files are back in use.")

    def _leave_to_cleanup(self, headline: str, problems: list[str]) -> None:
        self.journal.process = None
        self._record()
        raise ClusterError(
            f"{headline}\n{listed(problems, MAX_SHOWN)}\nOnce that is put right, run `clusterproof cleanup`. "
            f"If a host is gone for good, remove {self.journal.path} from the controller's host instead."
        )

    def resume(self) -> None:
        """Take over from a run that was stopped. If the daemons had been given the new files, they may keep them."""
        journal = self.journal
        if journal.step == "discard":
            self._enter("discard")
        elif journal.step == "confirm" and not journal.undoing:
            self._reload([])
        else:
            self._undo([])

    # The journal.

    def _enter(self, step: Step) -> None:
        journal = self.journal
        journal.step = step
        journal.process = playbook_process.current()
        # The longest that a step may take: a restart, a reload, and two seconds for each host.
        journal.lease = 900 + journal.timeout + 2 * len(journal.hosts)
        self._record()

    def _record(self) -> None:
        journal = self.journal
        writer = journal.writer
        journal.writer = self.run_id
        now = asdict(journal)
        entries = {name: value for name, value in now.items() if self._recorded.get(name, ...) != value}
        try:
            self.controller("record", {"path": journal.path, "writer": writer, "entries": entries})
        except ClusterError as error:
            if writer is None:
                raise JournalLost(f"Nothing was written: {error}.") from error
            raise JournalLost(f"The rollout stopped halfway: {error}. Run `clusterproof cleanup`.") from error
        self._recorded = now

    def _end(self) -> None:
        self.controller("end_journal", {"path": self.journal.path, "writer": self.run_id})
        self.journal.step = "done"


def hosts_of_step(journal: Journal) -> list[str]:
    if journal.step == "restart":
        return journal.waves_left[0]["hosts"]
    if journal.step == "discard":
        # At least one, so that a reload with nothing to write also comes to its end.
        return [host for host, files in journal.hosts.items() if files["writes"]] or list(journal.hosts)[:1]
    return list(journal.hosts) if journal.step in ("try", "write", "put_back") else []


def task_for(journal: Journal, host: str, request: Callable[[], FilesRequest]) -> Json:
    """The arguments of module _files for the present step. `request` gives the host's edits."""
    files = journal.hosts[host]
    if journal.step == "restart":
        daemon = journal.waves_left[0]["daemon"]
        return {"daemon": daemon, "argv": files["restart_command"], "log": files["logs"][daemon]}
    kept = {"tag": journal.tag, "paths": files["paths"], "writes": files["writes"]}
    if journal.step == "discard":
        return kept
    if journal.step == "put_back":
        return {**kept, "fingerprints": files["fingerprints"]}
    task = {**request(), "tag": journal.tag, "fingerprints": files["fingerprints"]}
    return task if journal.step == "try" else {**task, "try_as": "", "named": []}


def intent(journal: Journal) -> str:
    writers = [host for host, files in journal.hosts.items() if files["writes"]]
    files = f"the files of {fold(writers)}" if writers else "no file"
    return f"{files}, and then {journal.reload}"


def refuse_failed_try(journal: Journal, answers: Answers) -> None:
    if failures := _failures(list(journal.hosts), answers):
        raise ClusterError(f"Nothing was written.\n{listed(failures, MAX_SHOWN)}")


def read_cluster(controller: Call) -> SlurmCluster:
    return SlurmCluster(_reading(controller, with_files=False)["cluster_state"])


def _reading(controller: Call, with_files: bool) -> ClusterReading:
    return cast(ClusterReading, controller("read_cluster", {"with_files": with_files}))


def stopped_run(path: str, controller: Call) -> Journal | None:
    """The journal at `path`, or None if it has nothing in it. Raises if its run may still be going."""
    saved = cast(JournalReading, controller("read_journal", {"path": path}))
    if not saved["content"]:
        return None
    try:
        journal = Journal(**{field.name: saved["content"][field.name] for field in fields(Journal)})
    except KeyError as error:
        raise ClusterError(f"{path} is damaged: it lacks {error}.") from error
    process = journal.process
    seconds_left = journal.lease - saved["age"]
    if not process or process == playbook_process.current() or seconds_left < 0:
        return journal
    if playbook_process.is_running(process):
        raise StillGoing(f"Another run of configure, {journal.tag}, is under way as process {process['pid']}.")
    if not playbook_process.is_local(process):
        raise ClusterError(
            f"A run of configure, {journal.tag}, was started on {process['host']} and may still be going. "
            f"If it was stopped, run `clusterproof cleanup` there, or here in {seconds_left / 60:.0f} minutes."
        )
    return journal


def warnings(answers: Answers) -> list[str]:
    return _by_hosts((host, warning) for host, answer in answers.items() for warning in answer.get("warnings", []))


def _failures(hosts: list[str], answers: Answers) -> list[str]:
    gone = FilesAnswer(error="the host has left the play")
    answered = {host: answers.get(host, gone) for host in hosts}
    return _by_hosts((host, answer["error"]) for host, answer in answered.items() if "error" in answer)


def _by_hosts(messages: Iterable[tuple[str, str]]) -> list[str]:
    """Hosts that have the same message share a line."""
    hosts_of: dict[str, list[str]] = {}
    for host, message in messages:
        hosts_of.setdefault(message, []).append(host)
    return [f"{fold(hosts)}: {message}" for message, hosts in hosts_of.items()]
