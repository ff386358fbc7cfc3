"""No secret leaves a host, and what is no secret stays readable."""

import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.clusterproof.hpc.plugins.module_utils.base import masking
from ansible_collections.clusterproof.hpc.plugins.module_utils.base.digests import restored, shown
from ansible_collections.clusterproof.hpc.plugins.module_utils.node import collector
from ansible_collections.clusterproof.hpc.plugins.module_utils.node.measurements import program
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm import records
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.drift import baseline
from tests.harness import ROOT, command, finish

FORMS = [
    "JobCompLoc=https://u:pa/K@host/jobs",
    "JobCompLoc=https://host:9200/jobs?api_key=K&x=1",
    "amqp://K@host",
    "JobCompParams=topic=a,sasl.password=K",
    "AuthAltParameters=jwt_key=/etc/slurm/jwt.key,secret=K",
    "run --token=K -v",
    "run --api-key K -v",
    "curl -u me:K host",
    "password=K",
    "password1=K",
    "db.password.prod=K",
    "SecretString=K",
    "curl -uadmin:K host",
    "sudo ipmitool -U admin -P K sdr",
    "sshpass -p K ssh host",
    "mysql -u slurm -pK",
    "Password: two K",
    "AWS_SECRET_ACCESS_KEY='two K'",
    "<password>K</password>",
    "<db:Password type='plain'>\n  K\n</db:Password>",
    '<add key="password" value="K"/>',
    "<name>fs.secret</name>\n<value>K</value>",
    '{"apiKey": "K", "port": 1}',
    "token: |\n  K\n  K\nport: 1",
    "Authorization: Basic K",
    "machine a login b password K",
    "-----BEGIN OPENSSH PRIVATE KEY-----\nK\n-----END OPENSSH PRIVATE KEY-----",
    "https://hooks.slack.com/services/T0/B0/K",
    "hf_K0123456789abcdef",
]
secrets = st.text("abcxyz0189", min_size=6, max_size=20).map("s3{}".format)
noise = st.lists(st.sampled_from(["", "port 22", "é = 1", "x" * 5000]), max_size=3).map("\n".join)


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=3)
@given(secrets, noise, noise)
def test_a_secret_is_hidden_in_every_form(form, secret, before, after):
    text = "\n".join(
        [before, form.replace("KEY", "kEY").replace("Key", "key").replace("K", secret).replace("kEY", "KEY"), after]
    )

    hidden = masking.mask(text)

    assert secret not in hidden + shown(text)
    assert (hidden.count("\n"), masking.mask(hidden), shown(shown(text))) == (text.count("\n"), hidden, shown(text))


@pytest.mark.parametrize(
    "text",
    [
        "AuthAltParameters=jwt_key=/var/spool/jwt_hs256.key,max_token_lifespan=600",
        "AuthAltParameters=jwt_key=/var/spool/slurm/jwt_key",
        "TrackWCKey = no",
        "TrackWcKey=no",
        "PSU bypass: ticket 7",
        "ipmitool -p 623 sdr; mkdir -P x",
        "AllocTRES=cpu=2,gres/token=4",
        "Licenses=abaqus_token:100",
        "JobCompLoc=http://search:9200/jobs/_doc",
        "Features=pascal,compass",
        "PASS: memory test",
        "sudo: a password is required",
        "Reason=needs a new password [root@1798876800]",
        '{"key": 5, "token": null}',
        "@clusterproof 0 AAAA+pw==",
    ],
)
def test_what_is_no_secret_stays(text):
    assert masking.mask(text) == text


def test_a_change_to_a_hidden_secret_is_still_drift():
    assert shown("<password>one</password>") != shown("<password>two</password>")


def test_a_command_is_shown_without_its_secrets():
    argv = ["burn", "--token", "two words", "--password=two words", "-n", "4"]

    assert masking.masked_command(argv) == ["burn", "--token", "(hidden)", "--password=(hidden)", "-n", "4"]
    assert masking.masked_command(["/bin/ipmitool", "-p", "623", "-P", "a b"])[1:] == ["-p", "623", "-P", "(hidden)"]
    assert masking.masked_command(["mysql", "-pa b"]) == ["mysql", "-p(hidden)"]


def test_reasons_that_differ_in_what_is_hidden_stay_apart_and_come_back():
    reasons = {"a": "auth: sssd is broken", "b": "auth: do not resume\nticket 7"}
    shown_by_slurm = (
        "NodeName=a\n   Reason=auth: sssd is broken [root@1]\n\n"
        "NodeName=b\n   Reason=auth: do not resume [bob@2]\n          ticket 7\n"
    )

    seen = records.nodes(masking.mask(records.to_collect(shown_by_slurm)))

    assert ("sssd" in str(seen), seen["b"]["ReasonUser"]) == (False, "bob")
    assert restored({name: node["Reason"] for name, node in seen.items()}, reasons.values()) == reasons


def test_a_site_checks_output_is_masked_on_the_node_after_its_pattern_is_sought():
    argv = ["sh", "-c", 'echo "password=$1 for ${0#*=}"', "--token=s3cret", "$(echo)"]

    result = program.run(argv, 10, pattern="for s3cret")

    assert result == {"started": True, "rc": 0, "output": "password=(hidden) for (hidden)\n", "matched": True}


def test_a_snapshot_has_no_comment_and_no_secret(tmp_path):
    (tmp_path / "slurm.conf").write_text(
        "# was s3cret\nJobCompLoc=https://u:s3/cret@host?api_key=s3cret # s3cret\nA=\\#1\n"
    )
    watch = {"files": [], "commands": [{"name": "a", "command": ["echo", "--token", "s3cret"]}]}

    found = collector.collect(slurm_conf=str(tmp_path / "slurm.conf"), watch=watch)

    assert "cret" not in json.dumps(found).replace(str(tmp_path), "")
    assert found["slurm"]["files"][str(tmp_path / "slurm.conf")].splitlines()[2] == "A=\\#1"


def test_a_secret_in_an_older_baseline_is_not_shown_and_goes_when_it_is_accepted(tmp_path):
    run = shutil.copytree(ROOT / "tests/recorded/drift", tmp_path / "run")
    old = (
        (run / "baseline.yml")
        .read_text()
        .replace("      KillWait:", "      JobCompLoc: https://u:s3/cret@h\n      KillWait:")
    )
    assert "s3/cret" in old
    (tmp_path / "baseline.yml").write_text(old)
    assert "cret" not in str(baseline.read(tmp_path / "baseline.yml"))

    assert finish(command("report", run, "--accept", tmp_path / "baseline.yml")).code == 0

    assert "cret" not in (tmp_path / "baseline.yml").read_text()


def test_a_script_holds_a_secret_only_in_its_literals():
    assert not masking.script_holds_secret("key = name.lower()\nkey = 'devices'\ntoken = words.pop()\n")
    assert masking.script_holds_secret("PASSWORD = 's3cret'\n")
    assert masking.script_holds_secret("post('https://u:s3cret@host')\n")
