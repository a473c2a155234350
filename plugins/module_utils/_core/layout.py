from __future__ import annotations

from . import ips

CONFIG = "/etc/kubekeel"
CURRENT = f"{CONFIG}/current"
JOIN_FILE = f"{CONFIG}/join.yaml"
# A node asks an API server for its health with this certificate and key of its config revision.
API_CLIENT_FILE = "pki/api-client.pem"

DATA = "/var/lib/kubekeel"
IDENTITY = f"{DATA}/node.json"
PASSWORD = f"{DATA}/password"
CLAIM = f"{DATA}/claim.json"
FOLLOWING = f"{DATA}/following.json"
ETCD_DATA = f"{DATA}/etcd"
ETCD_START = f"{DATA}/etcd.env"
IMPORTED_IMAGES = f"{DATA}/imported-images.json"
IMAGE_SAMPLES = f"{DATA}/image-samples.json"
PINNED_IMAGES = f"{DATA}/pinned-images.json"
SNAPSHOTS = f"{DATA}/snapshots"
RESTORE = f"{DATA}/restore"
RESTORE_MARKER = f"{RESTORE}/marker.json"
# A snapshot is opened here to be proved, or to recover a namespace from.
DRILL = f"{DATA}/drill"
COPIES_NOTE, PROOF_NOTE = f"{DATA}/snapshot-copies.json", f"{DATA}/snapshot-proof.json"
ASIDE = f"{DATA}/aside"
# A node writes its pod network's rules from these files, also while no server answers.
POD_RULES, POD_ADDRESSES, POD_TUNNEL = (f"{DATA}/pod-{name}.json" for name in ("rules", "addresses", "tunnel"))

# During an adoption, this folder holds what was found on the host and kubeadm's displaced files.
ADOPTION = f"{DATA}/adoption"
LOGS = "/var/log/kubekeel"
KUBERNETES_CONFIG = "/etc/kubernetes"

PROGRAMS = "/opt/kubekeel"
INSTALLED = f"{PROGRAMS}/installed.json"
IMAGES = f"{PROGRAMS}/images"
PACKAGES = f"{PROGRAMS}/node"
PREPARED = f"{PROGRAMS}/prepared.json"
COMMAND = "/usr/local/bin/kubekeel"
CTR = "/usr/local/bin/ctr"
CRICTL, CRICTL_CONFIG = "/usr/local/bin/crictl", "/etc/crictl.yaml"
PYTHON = "/usr/bin/python3"

TASK_SOCKET = "/run/kubekeel-tasks.sock"
NODE_LOCK = "/run/kubekeel.lock"
# These files tell a server's API server and etcd what is revoked.
REVOKED = "/run/kubekeel-revoked"
AUTHORIZERS, ETCD_CRL = f"{REVOKED}/authorizers.json", f"{REVOKED}/etcd.crl"
BALANCER_SOCKET = "/run/kubekeel-lb.sock"
# For the length of a reload, this tells the new HAProxy which servers are down.
BALANCER_STATE = "/run/kubekeel-lb.state"
# An agent's HAProxy sends its checks of the API servers to itself here.
CHECKS_SOCKET = "/run/kubekeel-lb-checks.sock"
UNITS = "/etc/systemd/system"
KUBELET_DATA = "/var/lib/kubelet"
# This file has the host's name servers, less those that lead back to CoreDNS.
POD_RESOLV_CONF = "/run/kubekeel-resolv.conf"
CONTAINERD_DATA = "/var/lib/containerd"
CONTAINERD_STATE = "/run/containerd"
POD_LOGS = "/var/log/pods"
CONTAINER_LOGS = "/var/log/containers"
NETWORK_NAMESPACES = "/run/netns"
CNI_PLUGINS = "/opt/cni/bin"
PACKAGED_PLUGINS = ("/usr/lib/cni", "/usr/libexec/cni")
CNI_CONFIGS = "/etc/cni/net.d"
CNI_CONFIG = f"{CNI_CONFIGS}/10-kubekeel.conflist"
CONTAINERD_DROP_INS = "/etc/containerd/conf.d"
# Each start of containerd merges the config revision's file and the drop-ins into this file.
CONTAINERD_CONFIG = "/run/kubekeel-containerd.toml"
CONTAINERD_SOCKET = "/run/containerd/containerd.sock"
CRICTL_SETTINGS = f"runtime-endpoint: unix://{CONTAINERD_SOCKET}\n"

LOOPBACK = "127.0.0.1"
ETCD_PORT = 2379
ETCD_PEER_PORT = 2380
ETCD_METRICS_PORT = 2381
API_PORT = 6443
API_BALANCER_PORT = 6444
ETCD_BALANCER_PORT = 6445
JOIN_PORT = 9345
METRICS_PORT = 9346
KUBELET_HEALTH_PORT = 10248
PROXY_METRICS_PORT = 10249
KUBELET_PORT = 10250
PROXY_HEALTH_PORT = 10256
CONTROLLER_MANAGER_PORT = 10257
SCHEDULER_PORT = 10259

VXLAN_DEVICE = "keel.vx"
# VXLAN adds this many bytes to a packet, by the family of the nodes' addresses.
VXLAN_OVERHEAD = {4: 50, 6: 70}
WIREGUARD_DEVICE = "keel.wg"
WIREGUARD_OVERHEAD = {4: 60, 6: 80}
BRIDGE_DEVICE = "keel0"
POD_DEVICES = (BRIDGE_DEVICE, VXLAN_DEVICE, WIREGUARD_DEVICE)

# Join servers are verified by this name, whatever address led to them. No node may take it.
JOIN_SERVER_NAME = "join.kubekeel.invalid"
# Every API server's certificate has this name, while kubeadm's lack the load balancer's address.
API_NAME = "kubernetes"
ADMIN_GROUP, SERVER_GROUP = "kubekeel:admins", "kubekeel:servers"


def current(name: str) -> str:
    return f"{CURRENT}/{name}"


def program(product: str, version: str, name: str) -> str:
    return f"{PROGRAMS}/{product}/v{version}/{name}"


def url(host: str, port: int) -> str:
    return f"https://{ips.bracketed(host)}:{port}"
