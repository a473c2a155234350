from __future__ import annotations

import collections
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from ..inputs import table, variables
from ..model import roles
from ..model.survey import InventoryHost
from ..rules import preflight
from ..rules.topology import names
from . import adopting, portable, section

_OF_ETCD = ("etcd_args",)
_OF_CONTROL_PLANE = ("apiserver_args", "controller_manager_args", "scheduler_args", "audit_log", "audit_policy")


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Ansible must not take the operator's text for a template."""
        tag = "!unsafe" if "{{" in text or "{%" in text or "{#" in text else "tag:yaml.org,2002:str"
        return self.represent_scalar(tag, text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def _as_written(name: str, value: Any) -> Any:
    is_flags = name.endswith("_args") and value
    return {flag: given[0] if len(given) == 1 else given for flag, given in value.items()} if is_flags else value


def _is_variable(name: str, value: Any) -> bool:
    """kubeadm allows ranges that we would not found a cluster with. They are fixed, and so need no variable."""
    return value not in ("", []) and not variables.checked({name: value})[1]


def _reads(host: InventoryHost, name: str) -> bool:
    if name in (*_OF_CONTROL_PLANE, "extra_files"):
        return roles.has_control_plane(host.roles)
    return roles.has_etcd(host.roles) if name in _OF_ETCD else roles.runs_pods(host.roles)


def _text(variables: Mapping[str, Any], name: str) -> str:
    value = variables.get(name, "")
    return json.dumps("" if value in ({}, []) else value, sort_keys=True)


def inventory(hosts: Sequence[InventoryHost], shared: Mapping[str, Any]) -> str:
    """Returns an inventory file. New hosts get what is set for all: the most common value that any host can have."""
    common = {f"keel_{name}": value for name, value in shared.items() if _is_variable(name, value)}
    found = {host.name: {**host.survey.kubeadm.runtime, **host.survey.kubeadm.variables} for host in hosts}
    for_any = {host: portable.of(each) for host, each in found.items()}
    own: dict[str, dict[str, Any]] = {}
    for name in table.VARIABLES:
        readers = [host.name for host in hosts if _reads(host, name)]
        counts = collections.Counter(_text(for_any[host], name) for host in readers)
        usual = counts.most_common(1)[0][0] if readers else '""'
        common.update({f"keel_{name}": _as_written(name, json.loads(usual))} if usual != '""' else {})
        for host in readers:
            if (text := _text(found[host], name)) != usual:
                own.setdefault(host, {})[f"keel_{name}"] = _as_written(name, json.loads(text))
    document = json.loads(json.dumps({"all": {"vars": common, **({"hosts": own} if own else {})}}))
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=1000, allow_unicode=True)


def _authorities(hosts: Sequence[InventoryHost], now: float) -> Iterator[str]:
    found = {part: each for host in hosts for part, each in host.survey.kubeadm.authorities.items() if each.subject}
    for part, each in found.items():
        expiry = time.strftime("%Y-%m-%d", time.gmtime(each.expires))
        days = int(each.expires - now) // 86400
        yield f"{each.subject}, {adopting.LABELS[part]}, expires on {expiry}, in {days} days."


def _restarts(host: InventoryHost) -> Iterator[str]:
    found = host.survey.kubeadm
    has_etcd = roles.has_etcd(found.roles)
    yield from ["etcd, twice"] if has_etcd else ()
    if roles.has_control_plane(found.roles):
        # It also stops while the data of its own host's etcd moves.
        times = "four times" if has_etcd else "three times"
        yield f"the API server, {times}; the controller manager and the scheduler, once"
    if roles.runs_pods(found.roles):
        proxy = ", kube-proxy" if "kube_proxy_args" in found.variables else ""
        yield f"containerd{proxy} and kubelet, once. Containers keep running"


def _notes(host: InventoryHost) -> Iterator[str]:
    found = host.survey.kubeadm
    yield from found.notes
    yield from (f"{path} has expired, or is about to, and is renewed first." for path in found.expired)
    for name, mounted in found.static_pods.items():
        used = [path for path in mounted if path in found.credentials]
        if used and roles.has_control_plane(found.roles) and all(path.endswith(".conf") for path in used):
            yield f"The static pod {name} stays. It is restarted whenever we renew {', '.join(used)}."
        elif used:
            yield f"The static pod {name} stays, and so does {', '.join(used)}, which ends at rotate_ca."
        else:
            yield f"The static pod {name} stays as it is."


def lines(hosts: Sequence[InventoryHost], name: str, now: float) -> list[str]:
    shared, said, versions = adopting.shared(hosts), adopting.said(hosts), adopting.versions(hosts)
    servers = [host for host in hosts if roles.has_control_plane(host.roles)]
    withheld = preflight.by_host(hosts, lambda host: host.survey.kubeadm.withheld)
    general = [
        "The pod network and DNS stay as they are, and stay yours to upgrade.",
        "Of units and static pods, flags and files are carried over. Limits, probes and other directives are not.",
        "kubeadm's bootstrap tokens end. Copies of its kubeconfigs work until rotate_ca.",
        "Its keys and kubeconfigs on the hosts are moved aside. A script that reads them, as for backups, will fail.",
        "At finish, etcd's data leaves kubeadm's directory, where kubeadm or Kubespray could delete it.",
        f"Your own snapshots of encrypted Secrets need kubeadm's keys, which go {section.SNAPSHOT_DAYS} days later.",
        *(["With one server, the API pauses at each of its restarts."] if len(servers) == 1 else []),
        *(
            []
            if any(host.survey.kubeadm.nodes for host in hosts)
            else ["The API did not answer: its Nodes are not checked."]
        ),
    ]
    sections = {
        f"Found the kubeadm cluster {name}": [
            f"Kubernetes {versions.kubernetes} and etcd {versions.etcd}; Secrets: {said['encryption']}.",
            f"API servers: {names(servers)}. Nodes: {sum(roles.runs_pods(host.roles) for host in hosts)}.",
            *_authorities(hosts, now),
        ],
        "These restart, servers in turn": preflight.by_host(hosts, _restarts),
        "Take note": [*general, *preflight.by_host(hosts, _notes)],
        "These are carried over too, and not shown, since they may hold secrets": withheld,
    }
    settings = {"cluster_name": name, **shared}
    return [
        *(
            line
            for title, items in sections.items()
            if items
            for line in (f"{title}:", *(f"  {each}" for each in items))
        ),
        "These variables stand for its settings. They hold unset too. To manage them, save this as an inventory:",
        "---",
        *inventory(hosts, settings).splitlines(),
        "...",
    ]
