"""Runs on a server, with the node package on its path: gives simulated agents what a cluster holds of real ones.

Each gets a membership, a Node like that of a real agent with a WireGuard key of its own, and a pod.
"""

import base64
import copy
import ipaddress
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from kubekeel._core import formats
from kubekeel._core.model import tokens
from kubekeel._core.model.state import Member, Peer
from kubekeel._core.network import tunnels
from kubekeel._host.etcd import datastore
from kubekeel._host.host import Host
from kubekeel._host.remote import kube
from kubekeel._steps import fetching

THREADS = 8
host, job = Host(), json.load(sys.stdin)
model = host.kube.node(job["model"])
ranges = list(ipaddress.IPv4Network(job["pod_cidr"]).subnets(new_prefix=24))


def node(number: int, agent: dict[str, Any]) -> dict[str, Any]:
    notice = replace(tunnels.route(model).notice, key=base64.b64encode(os.urandom(32)).decode())
    metadata = {"name": agent["name"], "labels": model["metadata"]["labels"], **tunnels.patch(notice)["metadata"]}
    status = {**copy.deepcopy(model["status"]), "addresses": [{"type": "InternalIP", "address": agent["ip"]}]}
    spec = {"podCIDRs": [str(ranges[-1 - number])], "taints": [{"key": "simulated", "effect": "NoSchedule"}]}
    return {"metadata": metadata, "spec": spec, "status": status}


def create(first: int) -> None:
    with host.kube.session() as api:
        for number, agent in list(enumerate(job["agents"]))[first::THREADS]:
            api.send("POST", kube.NODES, node(number, agent), seconds=60)
            space = f"space-{number % job['spaces']}"
            path, labels = f"/api/v1/namespaces/{space}/pods", {"app": f"app-{number % 10}", "tier": "tier-0"}
            container = {"name": "main", "image": "none", "ports": [{"name": "http", "containerPort": 8080}]}
            spec = {"nodeName": agent["name"], "containers": [container], "tolerations": [{"operator": "Exists"}]}
            pod: Any = api.send("POST", path, {"metadata": {"name": agent["name"], "labels": labels}, "spec": spec})
            ip = str(ranges[-1 - number][2])
            api.patch(f"{path}/{agent['name']}/status", {"status": {"phase": "Running", "podIPs": [{"ip": ip}]}})
            agent["pods"] = {pod["metadata"]["uid"]: space}


with ThreadPoolExecutor(THREADS) as pool:
    list(pool.map(create, range(THREADS)))
with fetching.cluster(host) as (_, store, _):
    confirmed = formats.dumps(store.confirmations()[job["model"]])
    for each in job["agents"]:
        member = Member(Peer(each["name"], each["ip"], ("worker",)), tokens.digest(job["password"]), registered=True)
        name = each["name"]
        store.etcd.write({datastore.MEMBERS + name: formats.dumps(member), datastore.CONFIRMED + name: confirmed})
json.dump({"agents": job["agents"], "confirmation": confirmed}, sys.stdout)
