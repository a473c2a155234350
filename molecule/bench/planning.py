"""The controller's own work in `site`, by the real ansible-playbook, over made-up surveys. It needs no host."""

import ipaddress
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml

from harness import lab

from . import timing
from .results import FEW_HOSTS, MANY_HOSTS
from .session import Session

_NETWORK = ipaddress.ip_network("198.18.0.0/15")
_SERVERS = 3
# The default range has no room for a thousand nodes.
_POD_RANGE = "10.128.0.0/12"
_SETTINGS_PLAY, _BARE_PLAY = "Every host's settings", "Every host's name"


def _node(number: int) -> dict[str, Any]:
    roles = ["etcd", "control_plane", "worker"] if number < _SERVERS else ["worker"]
    return {"name": f"host{number:04}", "ip": str(_NETWORK[number + 10]), "roles": roles}


def _surveyed(number: int) -> dict[str, Any]:
    """The servers and every other agent have joined; the rest are blank."""
    node = _node(number)
    survey = {
        "hostname": node["name"],
        "system": "debian 13",
        "architecture": "x86_64",
        "addresses": [{"ip": node["ip"], "prefix": _NETWORK.prefixlen, "device": "eth0"}],
        "routes": [
            {"destination": "0.0.0.0/0", "device": "eth0", "gateway": str(_NETWORK[1])},
            {"destination": str(_NETWORK), "device": "eth0"},
        ],
        "listeners": [{"port": 22, "process": "sshd"}],
    }
    if number < _SERVERS or number % 2:
        survey["membership"] = {
            **{"cluster_id": "generated", "cluster_name": "generated", "epoch": 1, "generation": 1},
            **{"node": node, "origin": "joined", "complete": True, "serving": number < _SERVERS},
            "settings": {"pod_cidr": [_POD_RANGE]},
            "servers": [_node(each) for each in range(_SERVERS)],
        }
    return {"name": node["name"], "roles": node["roles"], "survey": survey}


def _inventory(count: int) -> dict[str, Any]:
    def group(numbers: range) -> dict[str, Any]:
        return {"hosts": {_node(number)["name"]: None for number in numbers}}

    # Nothing connects anywhere, not even by mistake.
    shared = {"ansible_connection": "local"}
    return {"all": {"vars": shared}, "server": group(range(_SERVERS)), "agent": group(range(_SERVERS, count))}


def _playbook(count: int) -> list[dict[str, Any]]:
    def play(name: str, hosts: str, *tasks: dict[str, Any]) -> dict[str, Any]:
        return {"name": name, "hosts": hosts, "gather_facts": False, "tasks": list(tasks)}

    def check(*conditions: str, once: bool = True) -> dict[str, Any]:
        return {"ansible.builtin.assert": {"that": list(conditions), "quiet": True}, "run_once": once}

    def ask(*words: str) -> str:
        return f"lookup('kubekeel.cluster.run', {', '.join(map(repr, words))})"

    site = yaml.safe_load((lab.CHECKOUT / "playbooks/site.yml").read_text())
    patterns = [each["hosts"] for each in site if each.get("hosts", "all") != "all"]
    plan = {"kubekeel.cluster.plan": {"operation": "site"}, "run_once": True}
    surveys = {"made_up_surveys": {"hosts": [_surveyed(number) for number in range(count)]}, "run_once": True}
    answers = check(
        f"{ask('excluded_servers')} | length == 0",
        f"{ask('names', 'reachable agents')} | length == {count - _SERVERS}",
        f"{ask('names', 'reachable')} | length == {count}",
        f"{ask('delegate')} in groups.server",
        f"{ask('summary', 'site')}.cluster_name == 'generated'",
    )
    return [
        play("Survey", "all", surveys),
        play("Plan", "all", plan, answers),
        *(play("Choose hosts as site does", pattern) for pattern in patterns),
        play(_SETTINGS_PLAY, "all", check(ask("is_among", "reachable"), once=False)),
        # The same task with none of our code in it shows how much of any growth is Ansible's own.
        play(_BARE_PLAY, "all", check("inventory_hostname is string", once=False)),
    ]


def measure(session: Session) -> None:
    collections = os.environ.get("ANSIBLE_COLLECTIONS_PATH") or subprocess.check_output([lab.LAB, "setup"], text=True)
    for count in (FEW_HOSTS, MANY_HOSTS):
        with tempfile.TemporaryDirectory(prefix="kubekeel-bench-") as home:
            inventory, playbook = Path(home, "inventory.json"), Path(home, "playbook.yml")
            inventory.write_text(json.dumps(_inventory(count)))
            playbook.write_text(yaml.safe_dump(_playbook(count)))
            Path(home, "action_plugins").mkdir()
            shutil.copy(
                Path(__file__).with_name("planning_program.py"), Path(home, "action_plugins/made_up_surveys.py")
            )
            environment = ["env", f"HOME={home}", f"ANSIBLE_COLLECTIONS_PATH={collections.strip()}"]
            command = [sys.executable, "-m", "ansible", "playbook", "-i", str(inventory), str(playbook)]
            run = timing.run([*environment, *command], session.log(f"planning-{count}"))
        plan, settings, bare = (run.moment(f"PLAY [{name}]") for name in ("Plan", _SETTINGS_PLAY, _BARE_PLAY))
        spans = {
            "planning": settings - plan,
            "settings": bare - settings,
            "a bare task": run.moment("PLAY RECAP") - bare,
        }
        for work, seconds in spans.items():
            session.results.add(f"{work}, each of {count} hosts", 1000 * seconds / count, f"{seconds:.1f} s in all")
