"""A saved cluster is used only while nothing that decides it has changed, and old ones go."""

import os
import time
from pathlib import Path

import pytest

from keellab import hosts, saved
from keellab.inventory import Inventory
from keellab.system import locked

HOUR = 3600


def inventory(**variables):
    return Inventory(Path("inventory.yml"), {"server": {"hosts": ["s1"]}, "_meta": {"hostvars": {"s1": variables}}})


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def root(tmp_path, monkeypatch):
    for name, place in {"CHECKOUT": ".", "VENV": ".venv", "VARS_FILE": "vars.json", "SAVED": "saved"}.items():
        monkeypatch.setattr(saved, name, tmp_path / place)
    monkeypatch.setattr(hosts, "HOSTS", tmp_path / "hosts")
    put(tmp_path / "vars.json", '{"keel_artifacts_dir": "/a", "ansible_ssh_args": "one way"}')
    put(tmp_path / "hosts/11/host.json", '{"name": "s1", "number": 11, "image": "/image-1"}')
    put(tmp_path / "plugins/modules/join.py", "old")
    return tmp_path


@pytest.mark.parametrize(
    ("name", "text", "decides"),
    [
        ("plugins/modules/join.py", "new", True),
        ("roles/node/tasks/new.yml", "", True),
        ("playbooks/site.yml", "", True),
        ("galaxy.yml", "", True),
        ("molecule/lab/host-init", "", True),
        (".venv/lib/python3.11/site-packages/ansible_core-2.21.0.dist-info/METADATA", "", True),
        ("vars.json", '{"keel_artifacts_dir": "/b", "ansible_ssh_args": "one way"}', True),
        ("hosts/11/host.json", '{"name": "s1", "number": 11, "image": "/image-2"}', True),
        ("vars.json", '{"keel_artifacts_dir": "/a", "ansible_ssh_args": "another way"}', False),
        ("plugins/modules/__pycache__/join.pyc", "", False),
        ("molecule/health/tests/test_1_network.py", "", False),
    ],
)
def test_the_key_follows_what_decides_a_cluster_and_nothing_else(root, name, text, decides):
    before = saved.key(inventory())
    put(root / name, text)
    assert (saved.key(inventory()) != before) == decides


def test_the_key_follows_the_inventorys_variables(root):
    assert saved.key(inventory(keel_api_vip="192.168.77.200")) != saved.key(inventory())


def save(root, name, *, made=0, used=0):
    for path, hours in ((root / f"saved/{name}/complete", made), (root / f"saved/.{name}.lock", used)):
        put(path)
        os.utime(path, (time.time() - hours * HOUR,) * 2)


def left(root):
    return {path.name for path in (root / "saved").iterdir() if path.is_dir()}


def test_old_and_unfinished_clusters_go_unless_another_lab_works_on_them(root):
    save(root, "young", made=3)
    save(root, "old", made=5)
    save(root, "from-the-future", made=-1)
    put(root / "saved/unfinished/kubeconfig")
    put(root / "saved/being-saved/kubeconfig")
    with locked(root / "saved/.being-saved.lock"):
        saved.prune("wanted")
    assert left(root) == {"young", "being-saved"}


def test_the_least_recently_used_make_room_for_a_fourth(root):
    for number in range(5):
        save(root, f"c{number}", made=2 - number / 5, used=number / 5)
    saved.prune("wanted")
    assert left(root) == {"c0", "c1", "c2"}
