"""The uses of Ansible's private interfaces, in a real ansible-playbook with a local connection."""

import json
import os
import subprocess
import sys

from tests.harness import ROOT, SCRIPTS

ACTION = """
import os

from ansible_collections.clusterproof.hpc.plugins.plugin_utils.ansible_glue.action import Action, HostError, within


class ActionModule(Action):
    def act(self, arguments):
        seen = []

        def on_read(text):
            if text:
                seen.append(text)
                open(f"{arguments['status']}.read", "w").close()

        self.forbid_retries()
        with self.watching(arguments["status"], on_read):
            script = f"printf going >{arguments['status']}; until [ -e {arguments['status']}.read ]; do sleep 0.1; done"
            self.module("ansible.builtin.command", argv=["timeout", "30", "sh", "-c", script])
        self.try_to_remove(arguments["status"])
        try:
            with within(1):
                self.module("ansible.builtin.command", argv=["sleep", "5"])
        except HostError as error:
            self.abandon_connection()
            self.say(f"read={seen[-1]}, left={os.path.exists(arguments['status'])}, lost={error.lost}: {error}")
        return {}
"""


def test_a_local_connection_shows_progress_and_gives_up_on_a_hung_module(tmp_path):
    (tmp_path / "action_plugins").mkdir()
    (tmp_path / "action_plugins/trial.py").write_text(ACTION)
    play = {"hosts": "all", "gather_facts": False, "tasks": [{"trial": {"status": str(tmp_path / "status")}}]}
    (tmp_path / "play.yml").write_text(json.dumps([play]))
    env = {"ANSIBLE_STDOUT_CALLBACK": "clusterproof.hpc.quiet", "ANSIBLE_REMOTE_TMP": str(tmp_path / "remote")}
    host = ["-i", "localhost,", "-c", "local", "-e", f"ansible_python_interpreter={sys.executable}"]

    done = subprocess.run(
        [SCRIPTS / "ansible-playbook", *host, tmp_path / "play.yml"],
        cwd=ROOT,
        env=os.environ | env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )

    assert done.stdout == "read=going, left=False, lost=True: the host gave no answer in 1 s\n", done.stderr
