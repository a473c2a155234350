"""The Kubernetes API over the fake etcd, with as much of the controllers as the steps wait for."""

import base64
import contextlib
import functools
import json
import re
import types
from urllib.parse import parse_qs, unquote

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components.services import apiserver
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import pki
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.revocation import rules
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.revocation.section import Revocation
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote.kube import (
    Kube,
    RejectedError,
    TooManyRequestsError,
)

from . import etcd, tls

# An annotation that makes a webhook refuse every update, and one that stands for a disruption budget.
REFUSED, BUDGETED = "test/refused", "test/budgeted"
STARTING = "test/starting"
# The controller manager or scheduler of the version that this flag names is healthy, and does nothing.
IDLE_FLAG = "--idle-in"
BROKEN_IMAGE = "example.com/broken:1"
_PATH = re.compile(r"/(?:api|apis/[^/]+)/v1(?:(?:/namespaces/([^/]+))?/([a-z]+)(?:/([^/]+))?(/eviction)?)?")
_KINDS = {
    "/api/v1": {
        "ConfigMap": True,
        "Endpoints": True,
        "Namespace": False,
        "PersistentVolume": False,
        "PersistentVolumeClaim": True,
        "Pod": True,
        "Secret": True,
        "Service": True,
        "ServiceAccount": True,
    },
    "/apis/apps/v1": {"Deployment": True},
    "/apis/batch/v1": {"Job": True},
    "/apis/rbac.authorization.k8s.io/v1": {"ClusterRole": False, "ClusterRoleBinding": False},
}
_ENCRYPTED = "k8s:enc:secretbox:v1:"


def jwt(key_id):
    header = base64.urlsafe_b64encode(json.dumps({"kid": key_id}).encode()).decode().rstrip("=")
    return f"{header}.e30.c2ln"


def encryption_keys(server):
    """The first one writes."""
    return re.findall(r'"name": "([^"]+)"', server.files["encryption.json"])


def key_of(value):
    return value.removeprefix(_ENCRYPTED).partition(":")[0]


def runs_as(server):
    """The minor version as which an API server behaves."""
    emulated = re.search(r"--emulated-version=1\.(\d+)", getattr(server, "text", ""))
    return int(emulated[1] if emulated else server.version.split(".")[1])


def datastore_of(server):
    """The etcd members behind that API server; none if it is not ready."""
    if not server or hasattr(server, "isolated"):
        return [server.isolated] if server else []
    port = layout.ETCD_PORT if f":{layout.ETCD_PORT}" in server.text else layout.ETCD_BALANCER_PORT
    members = etcd.reach(server.machine, (layout.LOOPBACK, port), server.files["pki/etcd-server-ca.crt"])
    return next((etcd.majority(each) for each in members if etcd.serves(each)), [])


def accepts(server, files, leaf):
    """An API server reloads its certificate and its client CA."""
    served = tls.verifies(server.machine.file("pki/apiserver.crt"), files("pki/server-ca.crt"))
    certificate = files(f"pki/{leaf}.crt")
    return (
        served
        and tls.verifies(certificate, server.machine.file("pki/client-ca.crt"))
        and not denies(server, certificate)
    )


def denies(server, certificate):
    """The fake has no CEL. It asks the product's judge, which the scenario `revocation` holds against the real one."""
    memo, machine = server.machine.world.memo, server.machine
    if (server, "revoked") not in memo:
        ended, authorizers = map(machine.disk.read, (f"{layout.REVOKED}/ended", layout.AUTHORIZERS))
        memo[server, "revoked"] = _revocations(ended, authorizers)
    revoked = memo[server, "revoked"]
    return bool(revoked) and rules.denies(revoked, *pki.holder(pki.certificates(certificate)[0]))


@functools.lru_cache(maxsize=64)
def _revocations(text, authorizers):
    named = [Revocation(*label.split(":", 1), at, 0, ()) for label, at in json.loads(text or "{}").items()]
    tickets = re.findall(r"<= 'kubekeel:ticket:(\w+)' && !'([^']*)'", authorizers)
    return named + [Revocation("tickets", "", 0, 0, (), (), last, tuple(spared.split())) for last, spared in tickets]


def server_for(machine, files, leaf):
    balancer = machine.service(units.BALANCER)
    for other in map(machine.world.at, balancer.backends(layout.API_PORT) if balancer else ()):
        server = machine.reaches(other, layout.API_PORT) and other.service(units.APISERVER)
        if datastore_of(server) and accepts(server, files, leaf):
            return server
    return None


def _merged(base, patch):
    if not isinstance(patch, dict):
        return patch
    base = base if isinstance(base, dict) else {}
    merged = {**base, **{name: _merged(base.get(name), value) for name, value in patch.items()}}
    return {name: value for name, value in merged.items() if value is not None}


def _key(space, plural, name):
    return "/".join(filter(None, ("/registry", "minions" if plural == "nodes" else plural, space, name)))


def _selected(document, query):
    for selector in query.get("fieldSelector", ()):
        path, _, wanted = selector.partition("=")
        value = document
        for name in path.split("."):
            value = (value or {}).get(name)
        if value != wanted:
            return False
    labels = document["metadata"].get("labels", {})
    if among := re.fullmatch(r"(\S+) in \((.*)\)", "".join(query.get("labelSelector", ()))):
        return labels.get(among[1]) in among[2].split(",")
    selectors = (each.partition("=") for each in query.get("labelSelector", ()))
    return all(labels.get(key) == value if sign else key in labels for key, sign, value in selectors)


class Api:
    """One request to one API server."""

    def __init__(self, server):
        if not datastore_of(server):
            raise UnreachableError("127.0.0.1:6444 did not answer")
        self._server, self._world, self._group = server, server.machine.world, datastore_of(server)

    @property
    def _keys(self):
        return self._group[0].state.keys

    def _kubelet(self, name):
        machine = self._world.machines.get(name)
        kubelet = machine and machine.service(units.KUBELET)
        return kubelet if kubelet and server_for(machine, kubelet.files.get, "kubelet") else None

    def _acts(self, name):
        running = (machine.service(name) for machine in self._world.machines.values())
        return any(each and f"{IDLE_FLAG}={each.version}" not in each.text for each in running)

    def load(self, key):
        if key not in self._keys:
            return None
        value = self._keys[key].value
        if value.startswith(_ENCRYPTED) and key_of(value) not in encryption_keys(self._server):
            raise UnreachableError(f"the API server answered with 500: {key} cannot be decrypted")
        document = json.loads(value[value.index("{") :])
        document["metadata"]["resourceVersion"] = str(self._keys[key].revision)
        if key.startswith("/registry/minions/"):
            kubelet = self._kubelet(document["metadata"]["name"])
            document["status"]["conditions"] = [{"type": "Ready", "status": "True" if kubelet else "Unknown"}]
        if key.startswith("/registry/replicasets/") and self._acts("controller-manager"):
            document.setdefault("status", {"observedGeneration": 1})
        if key.startswith("/registry/pods/") and "nodeSelector" in document.get("spec", {}) and self._acts("scheduler"):
            document.setdefault("status", {"conditions": [{"type": "PodScheduled", "status": "False"}]})
        if key.startswith("/registry/deployments/"):
            works = document["spec"]["template"]["spec"]["containers"][0]["image"] != BROKEN_IMAGE
            # A rollout never ends while one of its pods has not started.
            works = works and not any(STARTING in self._keys[each].value for each in self._keys if "/pods/" in each)
            document["status"] = {"replicas": 2, "availableReplicas": 2, "updatedReplicas": 2 if works else 1}
        return document

    def save(self, key, document):
        if REFUSED in document["metadata"].get("annotations", {}) and key in self._keys:
            raise RejectedError(400, "the API server answered with 400: a webhook denied the request")
        document["metadata"].pop("resourceVersion", None)
        if document.get("type") == "kubernetes.io/service-account-token":
            token = jwt(self._server.trust.signer("service_account").id)
            document.setdefault("data", {}).setdefault("token", base64.b64encode(token.encode()).decode())
        prefix = f"{_ENCRYPTED}{encryption_keys(self._server)[0]}:" if key.startswith("/registry/secrets/") else ""
        value = prefix + json.dumps(document, sort_keys=True)
        if key not in self._keys or self._keys[key].value != value:
            etcd.put(self._group, {key: value})
        return self.load(key)

    def _lease(self, space, name):
        """A node's Lease lasts as long as its Node."""
        if not name:
            names = [key.rpartition("/")[2] for key in self._keys if key.startswith("/registry/minions/")]
            return {"items": [self._lease(space, each) for each in names]}
        if space != "kube-system" and f"/registry/minions/{name}" not in self._keys:
            return None
        renewed = self._world.now if space == "kube-system" or self._kubelet(name) else 0
        return {"metadata": {"name": name}, "spec": {"renewTime": str(renewed), "leaseDurationSeconds": 40}}

    def _volume_statistics(self, name):
        """A kubelet measures once a minute, and tells the last result in between."""
        if not (kubelet := self._kubelet(name)):
            raise UnreachableError("the API server answered with 503: error trying to reach service")
        disk, minute = kubelet.machine.disk, self._world.now // 60
        if getattr(kubelet, "measured", {}).get("minute") != minute:
            pods = [
                {
                    "podRef": {"uid": path.parents[2].name},
                    "volume": [{"name": path.name, "time": minute, "inodesUsed": 1 + len(disk.glob(path, "*"))}],
                }
                for path in disk.glob(f"{layout.KUBELET_DATA}/pods", "*/volumes/kubernetes.io~empty-dir/*")
            ]
            kubelet.measured = {"minute": minute, "pods": pods}
        return kubelet.measured

    def _change(self, key, body, kind, query):
        found = self.load(key)
        if kind == "apply-patch+yaml":
            document = _merged(found, body)
            return document if "dryRun" in query else self.save(key, document)
        version = body.get("metadata", {}).get("resourceVersion")
        if found and version not in (None, found["metadata"]["resourceVersion"]):
            raise RejectedError(409, "the API server answered with 409: the object has been modified")
        return found and self.save(key, _merged(found, body))

    def _create(self, key, body, query):
        if key in self._keys:
            raise RejectedError(409, "the API server answered with 409: it already exists")
        if REFUSED in body["metadata"].get("annotations", {}):
            raise RejectedError(400, "the API server answered with 400: a webhook denied the request")
        return body if "dryRun" in query else self.save(key, body)

    def _resources(self, root):
        kinds = dict(_KINDS.get(root, {}))
        for key in (key for key in self._keys if key.startswith("/registry/customresourcedefinitions/")):
            spec = self.load(key)["spec"]
            kinds.update({spec["names"]["kind"]: True} if root == f"/apis/{spec['group']}/v1" else {})
        return [
            {"kind": each, "name": f"{each.lower()}s", "namespaced": at, "verbs": ["list"]}
            for each, at in kinds.items()
        ]

    def _revisions(self, prefix):
        """They stand for a list's revision, since the fake etcd keeps no history to watch."""
        return json.dumps({key: entry.revision for key, entry in self._keys.items() if key.startswith(prefix)})

    def events(self, url, revision):
        path, _, query = url.partition("?")
        prefix = f"{_key(*_PATH.fullmatch(path).groups()[:3])}/"
        latest = self._revisions(prefix)
        before, now = json.loads(revision), json.loads(latest)
        for key in sorted(key for key in {*before, *now} if before.get(key) != now.get(key)):
            document = self.load(key) or {
                "metadata": dict(zip(("name", "namespace"), key.split("/")[:2:-1], strict=False))
            }
            document["metadata"]["resourceVersion"] = latest
            if key not in now or _selected(document, parse_qs(query)):
                yield {"type": "MODIFIED" if key in now else "DELETED", "object": document}

    def answer(self, method, url, body, kind):
        path, _, query = url.partition("?")
        if path == "/version":
            return {"gitVersion": f"v{self._server.version}", "emulationMinor": str(runs_as(self._server))}
        if path.endswith("/subjectaccessreviews"):
            witness = body["spec"]["groups"][0].rpartition(":")[2]
            return {"status": {"denied": witness in self._server.machine.disk.read(layout.AUTHORIZERS)}}
        if path == "/apis":
            groups = (root.split("/")[2] for root in _KINDS if root.startswith("/apis/"))
            return {"groups": [{"name": name, "versions": [{"version": "v1"}]} for name in groups]}
        if path.endswith("/proxy/stats/summary"):
            return self._volume_statistics(path.split("/")[4])
        space, plural, name, eviction = _PATH.fullmatch(unquote(path)).groups()
        if not plural:
            return {"resources": self._resources(path)}
        if plural == "leases":
            return self._lease(space, name)
        has_space = space in (None, "default", "kube-system") or f"/registry/namespaces/{space}" in self._keys
        if method == "POST" and not eviction:
            return self._create(_key(space, plural, body["metadata"]["name"]), body, query) if has_space else None
        key = _key(space, plural, name)
        if not name:
            found = [self.load(each) for each in sorted(self._keys) if each.startswith(f"{key}/")]
            items = [each for each in found if _selected(each, parse_qs(query))]
            return {"items": items, "metadata": {"resourceVersion": self._revisions(f"{key}/")}}
        if method == "GET":
            return self.load(key)
        if method == "PATCH":
            return self._change(key, body, kind, query) if has_space else None
        found = self.load(key)
        if eviction and found and BUDGETED in found["metadata"].get("annotations", {}):
            raise TooManyRequestsError("the API server answered with 429: Cannot evict pod")
        etcd.put(self._group, {key: None})
        return found


def register(kubelet):
    """A kubelet does so once, after its start."""
    machine = kubelet.machine
    api, key = Api(server_for(machine, kubelet.files.get, "kubelet")), f"/registry/minions/{machine.name}"
    status = {"nodeInfo": {"bootID": machine.boot_id, "kubeletVersion": f"v{kubelet.version}"}}
    status["addresses"] = [{"type": "InternalIP", "address": machine.ip}]
    number = machine.ip.rpartition(".")[2]
    ranges = {4: f"10.42.{number}.0/24", 6: f"fd00:42:0:{number}::/64"}
    cidrs = [ranges[family] for family in kubelet.trust.settings.families]
    spec = {"podCIDR": cidrs[0], "podCIDRs": cidrs}
    api.save(key, {"metadata": {"name": machine.name}, "spec": spec, **(api.load(key) or {}), "status": status})
    kubelet.registered = True


class FakeKube(Kube):
    def __init__(self, machine, leaf="admin", ip=""):
        self._machine, self._leaf, self._ip = machine, leaf, ip

    def at(self, ip):
        return FakeKube(self._machine, self._leaf, ip)

    def _direct(self, ip):
        other = self._machine.world.at(ip)
        return self._machine.reaches(other, layout.API_PORT) and other.service(units.APISERVER)

    def send(self, method, path, body=None, kind="json", seconds=15):
        world = self._machine.world
        world.check_alive()
        api = Api(self._direct(self._ip) if self._ip else server_for(self._machine, self._machine.file, self._leaf))
        answer = api.answer(method, path, json.loads(json.dumps(body)), kind)
        if method != "GET" and "dryRun" not in path and not path.endswith("reviews"):
            world.wrote("api")
        return answer

    def session(self):
        return contextlib.nullcontext(self)

    def as_kubelet(self):
        return FakeKube(self._machine, "kubelet")

    def as_kube_proxy(self):
        return FakeKube(self._machine, "kube-proxy")

    def text(self, path):
        """A test may give an API server's metrics."""
        assert path == "/metrics"
        Api(server := self._direct(self._ip))
        return getattr(server, "metrics", "")

    def version_at(self, ip):
        return Api(self._direct(ip)).answer("GET", "/version", None, "")["gitVersion"][1:]

    def watch(self, path, revision, seconds):
        """It tells what has changed so far, and ends."""
        return Api(server_for(self._machine, self._machine.file, self._leaf)).events(path, revision)


class _PrivateKube(FakeKube):
    def __init__(self, server):
        self._server = server

    def send(self, method, path, body=None, kind="json", seconds=15):
        self._server.machine.world.check_alive()
        return Api(self._server).answer(method, path, json.loads(json.dumps(body)), kind)


class FakePrivateApi:
    def __init__(self, machine):
        self._machine = machine

    @contextlib.contextmanager
    def serving(self, folder, record, cluster_flags):
        disk, version = self._machine.disk, record.versions.kubernetes
        assert disk.exists(layout.program("kubernetes", version, "kube-apiserver"))
        server = types.SimpleNamespace(machine=self._machine, trust=record, version=version)
        server.files = {"encryption.json": apiserver.encryption(record)}
        server.isolated = disk.node(f"{folder}/scratch/member/wal/0.wal").content
        yield _PrivateKube(server)

    @contextlib.contextmanager
    def clearing(self, folder, entries, lock):
        try:
            yield
        finally:
            # systemd does this, also for a process that was killed.
            for name in entries:
                self._machine.disk.node(folder).pop(name, None)
