"""Traffic between real pods, and a capture of what the lab's bridge carries."""

import contextlib
import json
import shlex
import subprocess
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import lab
from .cluster import BUSYBOX, SAFE_TO_EVICT
from .traffic_program import WORD
from .waiting import wait_for

PORTS = (80, 81)
_PROGRAM = "/root/traffic.py"
# This counts the frames on every port of the bridge that have the word in them, and the datagrams of each UDP port.
_CAPTURE = """
import collections, json, select, socket, sys
tap, seen = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3)), collections.Counter()
print("ready", flush=True)
while sys.stdin not in select.select([tap, sys.stdin], [], [], 600)[0]:
    frame = tap.recv(65536)
    seen["payload"] += sys.argv[1].encode() in frame
    if frame[12:14] == b"\\x08\\0" and frame[23] == 17:
        seen[str(int.from_bytes(frame[36:38], "big"))] += 1
print(json.dumps(seen))
"""


def pod(name, node, namespace="default", labels=None, ports=(), script="sleep 86400", **spec):
    container = {"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script], "ports": list(ports)}
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}, "annotations": {SAFE_TO_EVICT: "true"}}
    spec = {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [container], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def policy(name, namespace="default", pods=None, **spec):
    metadata, spec = {"name": name, "namespace": namespace}, {"podSelector": pods or {}, **spec}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}


def addresses(document):
    return [each["ip"] for each in document["status"].get("podIPs", ())]


def netns(document):
    """Returns the path of the pod's network namespace. It fails while the pod has none."""
    paths = f"grep -h {document['metadata']['uid']} /var/lib/cni/results/kubekeel-* | grep -o '/var/run/netns/[^\"]*'"
    return lab.ssh(document["spec"]["nodeName"], f"{paths} | xargs ls 2>/dev/null | grep netns").stdout.split()[0]


def _install(host):
    lab.ssh(host, f"cat >{_PROGRAM}", stdin=Path(__file__).with_name("traffic_program.py").read_text())


def serve(host, ips):
    """Each address answers on `PORTS` until its pod ends. An address of no pod is the host's own."""
    _install(host)
    lab.ssh(host, f"systemd-run --collect python3 {_PROGRAM} serve {shlex.quote(json.dumps([ips, PORTS]))}")


def start(cluster, *documents, seconds=180):
    """Starts those pods, has them answer, and returns them as the API has them."""
    wait_for("the pods to be accepted", lambda: cluster.apply(*documents) is None)
    names = [(each["metadata"]["namespace"], each["metadata"]["name"]) for each in documents]

    def running():
        listed = {(e["metadata"]["namespace"], e["metadata"]["name"]): e for e in cluster.get("pods", "-A")["items"]}
        return all(listed[name]["status"]["phase"] == "Running" for name in names) and [listed[name] for name in names]

    pods = wait_for("the pods to run", running, seconds)
    for node in {each["spec"]["nodeName"] for each in pods}:
        serve(node, [ip for each in pods if each["spec"]["nodeName"] == node for ip in addresses(each)])
    return pods


def answered(probes, seconds=1.0):
    """`probes` maps each host to its probes: a source address there, a target, a protocol and a port."""

    def run(host):
        found = lab.ssh(host, f"python3 {_PROGRAM} probe", stdin=json.dumps([probes[host], seconds])).stdout
        return set(map(tuple, json.loads(found)))

    with ThreadPoolExecutor(len(probes)) as pool:
        return set().union(*pool.map(run, probes))


def reaches(source, target, protocol="TCP", port=80):
    """Returns the answer for each family that both have. Each end is a pod, and the target may be addresses too."""
    targets = addresses(target) if isinstance(target, dict) else target
    probes = [(own, ip, protocol, port) for own in addresses(source) for ip in targets if (":" in own) == (":" in ip)]
    found = answered({source["spec"]["nodeName"]: probes})
    return {each in found for each in probes}


@contextlib.contextmanager
def _beside(*command):
    result = types.SimpleNamespace()
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": lab.environment()}
    with subprocess.Popen([lab.LAB, *command], **options) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield result
        finally:
            output = process.communicate(timeout=60)[0]
    vars(result).update(json.loads(output))


def steady(source, target, family=0, size=100):
    """After the block, the result has `gap` in seconds, `sent`, `answers` and `connection_lasts`."""
    to = addresses(target)[family] if isinstance(target, dict) else target
    job = shlex.quote(json.dumps([addresses(source)[family], to, PORTS[0], size]))
    return _beside("ssh", source["spec"]["nodeName"], f"python3 {_PROGRAM} steady {job}")


def capture():
    """After the block, the result has `payload`, and a count for each UDP port that was seen."""
    return _beside("run", "python3", "-c", _CAPTURE, WORD.decode())


def notices(cluster):
    nodes = {each["metadata"]["name"]: each["metadata"]["annotations"] for each in cluster.get("nodes")["items"]}
    return {name: json.loads(each.get("kubekeel.cluster/tunnel", "{}")) for name, each in nodes.items()}


def tunnels_in_use(cluster):
    return {each.get("uses") for each in notices(cluster).values()}


def peers(host):
    return set(lab.ssh(host, "wg show keel.wg peers").stdout.split())


def key(host):
    return lab.ssh(host, "wg show keel.wg public-key").stdout.strip()
