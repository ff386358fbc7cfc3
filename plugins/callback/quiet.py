# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
name: quiet
type: stdout
short_description: Show only what the collection's roles say, and failures
description:
  - The C(clusterproof) command uses this in place of Ansible's task-by-task output, unless it is given C(-v).
version_added: 0.1.0
author: The clusterproof maintainers (!UNKNOWN)
"""

import os
import time

from ansible.plugins.callback import CallbackBase

from ..module_utils.base.hostlist import fold
from ..module_utils.contracts.typed import Json
from ..plugin_utils.ansible_glue.adapter import TaskResult, task_result
from ..plugin_utils.report.report_text import plain


def _items(returned: Json) -> list[Json]:
    """A task with a loop has one result for each item."""
    return list(returned.get("results", [returned]))


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "clusterproof.hpc.quiet"

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()
        self._hosts_of_diff: dict[str, list[str]] = {}
        self._hosts_done = 0
        self._progress_shown_at = 0.0

    def v2_playbook_on_task_start(self, *_: object, **__: object) -> None:
        self._show_diffs()
        self._hosts_done = 0
        self._progress_shown_at = time.monotonic()

    def v2_runner_on_failed(self, result: object, ignore_errors: bool = False) -> None:
        returned = task_result(result).returned
        # The task that fails the play for its verdict has just shown the report.
        if ignore_errors or "verdict" in returned:
            return
        for item in _items(returned):
            if (item.get("failed", True) or item.get("unreachable")) and item.get("msg"):
                self._say_once(item["msg"], stderr=True)

    v2_runner_on_unreachable = v2_runner_on_failed

    def v2_runner_on_ok(self, result: object) -> None:
        done = task_result(result)
        self._show_progress(done)
        self._show_changes(done)

    def v2_runner_item_on_ok(self, result: object) -> None:
        self._show_changes(task_result(result))

    def v2_on_file_diff(self, result: object) -> None:
        done = task_result(result)
        for item in _items(done.returned):
            if diff := self._get_diff(item.get("diff") or []):
                self._hosts_of_diff.setdefault(diff, []).append(done.host)

    def v2_playbook_on_stats(self, *_: object) -> None:
        self._show_diffs()

    def _say_once(self, text: str, stderr: bool = False) -> None:
        if text not in self._said:
            self._said.add(text)
            self._display.display(text, stderr=stderr)

    def _show_progress(self, done: TaskResult) -> None:
        """A task takes minutes on a fleet. Only a terminal is shown the count, so that cron has nothing to mail."""
        self._hosts_done += 1
        if time.monotonic() - self._progress_shown_at > 10 and not done.run_once and os.isatty(2):
            self._progress_shown_at = time.monotonic()
            self._display.display(f"  {done.task}: {self._hosts_done:,} done", stderr=True)

    def _show_changes(self, done: TaskResult) -> None:
        changes = done.returned.get("changes")
        if changes and not done.wants_diff:
            self._display.display("\n".join(map(plain, changes)))
        elif changes == [] and done.action.endswith("accounting"):
            self._say_once("Accounting is as declared.")
        elif changes == []:
            self._say_once(f"{done.task}: no change.")
        if "dump" in done.returned:
            self._display.display(f"The database was saved in {done.returned['dump']}.")

    def _show_diffs(self) -> None:
        for diff, hosts in self._hosts_of_diff.items():
            self._display.display(f"{fold(hosts)}:\n{diff}")
        self._hosts_of_diff.clear()
