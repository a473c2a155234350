"""The wrappers in awx/, around playbooks that only write a file or show what they were given."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from builders import REPOSITORY

SECRET = "a secret that must not be shown"
_WRITE = {
    "copy": {"content": SECRET, "dest": "{{ keel_kubeconfig }}"},
    "no_log": True,
    "diff": False,
}


@pytest.fixture
def launch(tmp_path):
    playbooks = tmp_path / "ansible_collections/kubekeel/cluster/playbooks"
    playbooks.mkdir(parents=True)
    for folder in ("files", "tmp"):
        (tmp_path / folder).mkdir()
    local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable, "ansible_pipelining": True}
    (tmp_path / "hosts.yml").write_text(yaml.safe_dump({"all": {"hosts": {"s1": local, "keeper": local}}}))

    def run(name, *options, task=_WRITE, **answers):
        play = {"name": "The collection's playbook", "hosts": "s1", "gather_facts": False, "tasks": [task]}
        (playbooks / f"{name}.yml").write_text(yaml.safe_dump([play]))
        command = [Path(sys.executable).with_name("ansible-playbook"), "-i", "hosts.yml", "-e", json.dumps(answers)]
        done = subprocess.run(
            [*command, "-vvv", "--diff", *options, REPOSITORY / f"awx/playbooks/{name}.yml"],
            cwd=tmp_path,
            env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(tmp_path), "TMPDIR": str(tmp_path / "tmp")},
            input="",
            capture_output=True,
            text=True,
            check=False,
        )
        return done.returncode, done.stdout + done.stderr

    return run


def test_a_file_is_delivered_privately_also_outside_the_limit_and_the_earlier_one_is_kept(launch, tmp_path):
    target = tmp_path / "files/admin.kubeconfig"
    target.write_text("earlier")
    status, output = launch("kubeconfig", "--limit=s1", deliver_host=" keeper ", deliver_dir=str(target.parent))
    assert status == 0, output
    assert sorted(path.read_text() for path in target.parent.iterdir()) == [SECRET, "earlier"]
    assert (target.read_text(), target.stat().st_mode & 0o777) == (SECRET, 0o600)
    assert f"On keeper: {target}" in output
    assert SECRET not in output
    assert list(tmp_path.glob("tmp/kubekeel-*")) == []


def test_two_clusters_that_share_a_directory_lose_no_token(launch, tmp_path):
    tokens = ["the first cluster's", "the second cluster's", "the first cluster's next"]
    for token in tokens:
        task = {"copy": {"content": token, "dest": "{{ keel_join_token_dest }}"}}
        status, output = launch("join_token", task=task, deliver_host="keeper", deliver_dir=str(tmp_path / "files"))
        assert status == 0, output
    kept = {path.read_text(): path.stat().st_mode & 0o777 for path in (tmp_path / "files").iterdir()}
    assert kept == dict.fromkeys(tokens, 0o600)


def test_restore_passes_on_what_is_no_file(launch):
    task = {"assert": {"that": "keel_snapshot == 's3://bucket/monday.db'"}}
    status, output = launch("restore", task=task, restore_from="s3://bucket/monday.db ", deliver_host="")
    assert status == 0, output
    assert "No file was delivered" in output


@pytest.mark.parametrize(
    ("name", "answers", "told"),
    [
        ("kubeconfig", {"deliver_host": "stranger"}, "stranger is not in the inventory"),
        ("site", {"deliver_host": "keeper", "deliver_dir": "missing"}, "missing on keeper is not a directory"),
        ("join_token", {"keel_join_token_action": "create", "deliver_host": ""}, "This job needs a host"),
        ("restore", {"restore_from": "latest.db", "deliver_host": ""}, "This job needs a host"),
        ("rotate_token", {"keel_new_token": ""}, "The credential has no new server token"),
    ],
)
def test_a_job_that_would_lose_its_secret_is_refused_before_it_begins(launch, name, answers, told):
    status, output = launch(name, **answers)
    assert status != 0
    assert any(told in line for line in output.splitlines() if '"msg"' in line), output
    assert "PLAY [The collection's playbook]" not in output
