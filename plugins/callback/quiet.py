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
from typing import Any

from ansible.plugins.callback import CallbackBase

from ..module_utils.base.hostlist import fold
from ..plugin_utils.report.report_text import plain


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "clusterproof.hpc.quiet"

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()
        self._diffs: dict[str, list[str]] = {}  # the hosts that have each
        self._hosts, self._shown_at = 0, 0.0

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        outcome = result._result
        # A verdict has just been shown, and a loop has one result for each item.
        for one in [] if "verdict" in outcome or ignore_errors else outcome.get("results", [outcome]):
            if (one.get("failed", True) or one.get("unreachable")) and one.get("msg") and one["msg"] not in self._said:
                self._said.add(one["msg"])
                self._display.display(one["msg"], stderr=True)

    def v2_runner_on_ok(self, result: Any) -> None:
        self._count(result)
        self.v2_runner_item_on_ok(result)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        outcome = result._result
        if outcome.get("changes") and not result._task.diff:
            self._display.display("\n".join(map(plain, outcome["changes"])))
        elif outcome.get("changes") == []:
            self._say_once(
                "Accounting is as declared."
                if result._task.action.endswith("accounting")
                else f"{result._task.name}: no change."
            )
        if "dump" in outcome:
            self._display.display(f"The database was saved in {outcome['dump']}.")

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._display.display(text)

    def v2_playbook_on_task_start(self, *_: object, **__: object) -> None:
        self._show_diffs()
        self._hosts, self._shown_at = 0, time.monotonic()

    def _count(self, result: Any) -> None:
        """A fleet takes minutes. Only a terminal is told, so that cron has nothing to mail."""
        self._hosts += 1
        if time.monotonic() - self._shown_at > 10 and not result._task.run_once and os.isatty(2):
            self._shown_at = time.monotonic()
            self._display.display(f"  {result._task.name}: {self._hosts:,} done", stderr=True)

    def v2_on_file_diff(self, result: Any) -> None:
        # A loop has one result for each item.
        for one in result._result.get("results", [result._result]):
            if diff := self._get_diff(one.get("diff") or []):
                self._diffs.setdefault(diff, []).append(result._host.get_name())

    def _show_diffs(self) -> None:
        for diff, hosts in self._diffs.items():
            self._display.display(f"{fold(hosts)}:\n{diff}")
        self._diffs.clear()

    def v2_playbook_on_stats(self, *_: object) -> None:
        self._show_diffs()

    v2_runner_on_unreachable = v2_runner_on_failed
