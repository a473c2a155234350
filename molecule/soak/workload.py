"""What the cluster holds: data that must stay as it is, and on each node a pod that keeps trying a Service."""

import hashlib
import json
import secrets
from typing import Any

from harness import lab, wait_for
from harness.cluster import BUSYBOX, Cluster

from .schedule import WRITER, servers_of

# On each host. After each answer the pod touches a file there: `address` or `name`, by how it has asked.
SEEN = "/run/soak-seen"
NAMESPACE = "soak-data"
# This namespace is deleted, for `recover` to bring it back.
SPARE, _SPARE_OBJECTS = "soak-spare", 30
SECRETS, _SECRET_BYTES, _NOTES = 300, 12000, 100
_SERVE = "mkdir /tmp/www; echo ok >/tmp/www/index.html; httpd -f -p 8080 -h /tmp/www"
_ASK = f"""ask() {{ while sleep 1; do curl -fsS -m 1 http://$2/ && touch /seen/$1; done; }}
ask address $WEB_SERVICE_HOST &
ask name web.{NAMESPACE}.svc.cluster.local."""


def document(kind: str, name: str, version: str = "v1", **fields: Any) -> dict[str, Any]:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": NAMESPACE}, **fields}


def daemon(name: str, script: str, folder: str = SEEN, **more: Any) -> dict[str, Any]:
    """Its pods have that folder of their host as /seen."""
    mounts = [{"name": "seen", "mountPath": "/seen"}]
    pod = {
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script], "volumeMounts": mounts}],
        "volumes": [{"name": "seen", "hostPath": {"path": folder, "type": "DirectoryOrCreate"}}],
        **more,
    }
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    return document(
        "DaemonSet", name, "apps/v1", spec={"selector": {"matchLabels": {"app": name}}, "template": template}
    )


def _definition() -> dict[str, Any]:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "soak.test",
        "scope": "Namespaced",
        "names": {"plural": "notes", "kind": "Note"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    return document("CustomResourceDefinition", "notes.soak.test", "apiextensions.k8s.io/v1", spec=spec)


def create(cluster: Cluster) -> str:
    """Returns the data's digest."""

    def add(*items: dict[str, Any]) -> None:
        cluster.kubectl("create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))

    cluster.kubectl("create", "namespace", NAMESPACE)
    add(
        _definition(),
        document("Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]}),
        daemon("web", _SERVE, nodeSelector={"kubernetes.io/hostname": WRITER}),
        daemon("client", _ASK, tolerations=[{"operator": "Exists"}]),
        *(document("Secret", f"s{n}", stringData={"a": secrets.token_urlsafe(_SECRET_BYTES)}) for n in range(SECRETS)),
    )
    cluster.kubectl("create", "namespace", SPARE)
    add(
        *(
            document(kind, "", data={"a": secrets.token_hex()}, metadata={"name": f"o{n}", "namespace": SPARE})
            for kind in ("Secret", "ConfigMap")
            for n in range(_SPARE_OBJECTS)
        )
    )
    wait_for("notes to be served", lambda: cluster.get("notes"))
    add(*(document("Note", f"n{n}", "soak.test/v1", data=secrets.token_urlsafe()) for n in range(_NOTES)))
    return _digest(cluster, None)


def spare_data(cluster: Cluster) -> dict[tuple[str, str], str]:
    """The cluster makes the namespace's other ConfigMap itself."""
    items = cluster.get("-n", SPARE, "secrets,configmaps")["items"]
    found = {(each["kind"], each["metadata"]["name"]): each["data"]["a"] for each in items if "a" in each["data"]}
    assert len(found) == 2 * _SPARE_OBJECTS, f"{SPARE} has only {sorted(found)}."
    return found


def dns_hosts(server: str) -> set[str]:
    pods = lab.ssh(server, "kubekeel kubectl get pods -n kube-system -l k8s-app=kube-dns -o json").stdout
    return {pod["spec"].get("nodeName", "") for pod in json.loads(pods)["items"]}


def _digest(cluster: Cluster, server: str | None) -> str:
    items = cluster.get("-n", NAMESPACE, "secrets,notes", on=server)["items"]
    assert len(items) == SECRETS + _NOTES, f"There are {len(items)} Secrets and notes."
    data = [(each["metadata"]["name"], each["metadata"]["uid"], each["data"]) for each in items]
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()


def digest(cluster: Cluster, hosts: tuple[str, ...]) -> str:
    """The same from every server, or else it fails."""
    found = {server: _digest(cluster, server) for server in servers_of(hosts)}
    assert len(set(found.values())) == 1, f"The servers hold different data: {found}"
    return found.popitem()[1]
