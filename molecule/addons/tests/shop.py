"""An application on each node that uses every add-on. It serves its claim's UID, which is in its volume alone."""

import json
import uuid

from harness import lab, wait_for
from harness.cluster import BUSYBOX

NODES = ("s1", "a1")
ADDRESSES = ["192.168.77.210-192.168.77.229"]


def _document(version, kind, name, spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def deployment(name, node, script, volumes=(), **container):
    labels = {"app": name}
    pod = {
        "nodeSelector": {"kubernetes.io/hostname": node},
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script], **container}],
        "volumes": list(volumes),
    }
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    return _document("apps/v1", "Deployment", name, spec)


def with_volume(name, node):
    """The claim names no class, so it needs a default one."""
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Mi"}}}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    mounts = [{"name": "data", "mountPath": "/data"}]
    return (
        _document("v1", "PersistentVolumeClaim", name, claim),
        deployment(name, node, "exec httpd -f -p 8080 -h /data", volumes, volumeMounts=mounts),
    )


def balanced(name, app):
    spec = {"type": "LoadBalancer", "selector": {"app": app}, "ports": [{"port": 80, "targetPort": 8080}]}
    return _document("v1", "Service", name, spec)


def ingress(name):
    path = {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": name, "port": {"number": 80}}}}
    rules = [{"host": f"{name}.example.com", "http": {"paths": [path]}}]
    return _document("networking.k8s.io/v1", "Ingress", name, {"rules": rules})


def install(cluster, node):
    name = f"shop-{node}"
    cluster.apply(*with_volume(name, node), balanced(name, name), ingress(name))
    write = ("exec", f"deployment/{name}", "--", "sh", "-c", f"echo {page(cluster, node)} >/data/index.html; sync")
    wait_for(f"{name} to have its volume", lambda: cluster.kubectl(*write) == "", 120)


def page(cluster, node):
    return cluster.get("pvc", f"shop-{node}")["metadata"]["uid"]


def directory(cluster, node):
    """Where the volume is on its node."""
    spec = cluster.get("pv", cluster.get("pvc", f"shop-{node}")["spec"]["volumeName"])["spec"]
    return (spec.get("hostPath") or spec["local"])["path"]


def address(cluster, service, namespace="default"):
    def given():
        return cluster.get("-n", namespace, "service", service)["status"]["loadBalancer"].get("ingress")

    return wait_for(f"an address for the Service {service}", given, 90)[0]["ip"]


def fetch(target, *options):
    """The controller asks: it is on the nodes' network, and no part of the cluster."""
    return lab.run("curl", "-fsS", "--noproxy", "*", "-m", "3", *options, f"http://{target}/").stdout.strip()


def announcer(target):
    """The node whose MAC address the controller has learnt for an address."""
    learnt = {each["dst"]: each.get("lladdr") for each in json.loads(lab.run("ip", "-j", "neighbour").stdout)}
    (node,) = (node for node in NODES if learnt[lab.addr(node)] == learnt[target])
    return node


def check_ingress(cluster):
    for node in NODES:
        wanted, host = page(cluster, node), f"Host: shop-{node}.example.com"

        def answers(wanted=wanted, host=host):
            return [fetch(lab.addr(entry), "-H", host) for entry in NODES] == [wanted] * len(NODES)

        wait_for(f"shop-{node} through the Ingress on every node", answers, 120)


def check_load_balancer(cluster):
    wanted = {address(cluster, f"shop-{node}"): page(cluster, node) for node in NODES}
    wait_for("answers at the LoadBalancers' addresses", lambda: {each: fetch(each) for each in wanted} == wanted, 120)


def check_metrics(cluster):
    def measured():
        rows = [line.split() for line in cluster.kubectl("top", "nodes", "--no-headers").splitlines()]
        return {row[0] for row in rows if row[1].endswith("m")} == set(NODES)

    wait_for("kubectl top to measure every node", measured, 120)


def check_new_volume(cluster):
    """A volume is made, and goes with its claim."""
    cluster.apply(*with_volume("passing", "a1"))
    volume = wait_for("a new claim", lambda: cluster.get("pvc", "passing")["spec"].get("volumeName"), 120)
    cluster.kubectl("delete", "deployment/passing", "pvc/passing", "--timeout=60s")
    wait_for("its volume to go", lambda: volume not in cluster.kubectl("get", "pv"), 120)


def check_new_routes(cluster):
    """Traefik and MetalLB would serve their old routes even if they had lost the API."""
    name, wanted = f"new-{uuid.uuid4().hex[:8]}", page(cluster, "s1")
    cluster.apply(balanced(name, "shop-s1"), ingress(name))
    given, host = address(cluster, name), f"Host: {name}.example.com"
    wait_for("a new LoadBalancer", lambda: fetch(given) == wanted)
    for entry in (*map(lab.addr, NODES), address(cluster, "traefik", "traefik")):
        wait_for(f"a new Ingress at {entry}", lambda entry=entry: fetch(entry, "-H", host) == wanted)
    cluster.kubectl("delete", "service,ingress", name)


def check(cluster):
    check_ingress(cluster)
    check_load_balancer(cluster)
    check_metrics(cluster)
    check_new_routes(cluster)
    check_new_volume(cluster)
    cluster.play("status")
