"""What an operator writes for kubeadm: the hosts' files, and the configurations of init and join."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

# Every host has a load balancer of its own, as ours do.
_ENDPOINT = "127.0.0.1:6444"
_API = "kubeadm.k8s.io/v1beta4"
_REGISTRATION = {
    "criSocket": "unix:///run/containerd/containerd.sock",
    "imagePullPolicy": "Never",
    # The checks still run. A container fails some of them.
    "ignorePreflightErrors": ["all"],
}

_KUBELET_UNIT = """\
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
  --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=1

[Install]
WantedBy=multi-user.target
"""

_CONTAINERD = """\
version = 2

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "registry.k8s.io/pause:3.10.1"
  restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
  SystemdCgroup = true
"""

_HAPROXY = f"""\
global
  maxconn 8000
  nbthread 1

listen api
  bind {_ENDPOINT}
  mode tcp
  balance leastconn
  option redispatch 1
  option httpchk GET /readyz
  timeout connect 1s
  timeout check 3s
  timeout client 1h
  timeout server 1h
  default-server check check-ssl verify none inter 1s fastinter 250ms downinter 500ms fall 2 rise 1
"""


def of_host(number: int, servers: Sequence[str]) -> dict[str, str]:
    """By path. `servers` are addresses."""
    bridge = {"type": "bridge", "isGateway": True, "ipam": {"type": "host-local", "subnet": f"10.42.{number}.0/24"}}
    backends = "".join(f"  server {address} {address}:6443\n" for address in servers)
    return {
        "/etc/systemd/system/kubelet.service": _KUBELET_UNIT,
        "/etc/containerd/config.toml": _CONTAINERD,
        "/etc/haproxy/haproxy.cfg": _HAPROXY + backends,
        "/etc/cni/net.d/10-bridge.conflist": json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}),
    }


def init(version: str, lab_variables: Mapping[str, Any], token: str, certificate_key: str) -> str:
    documents = [
        {
            "apiVersion": _API,
            "kind": "InitConfiguration",
            "bootstrapTokens": [{"token": token}],
            "certificateKey": certificate_key,
            "nodeRegistration": _REGISTRATION,
            # The lab's CoreDNS rejects kubeadm's Corefile.
            "skipPhases": ["addon/coredns"],
        },
        {
            "apiVersion": _API,
            "kind": "ClusterConfiguration",
            "kubernetesVersion": version,
            "controlPlaneEndpoint": _ENDPOINT,
            "networking": {"podSubnet": "10.42.0.0/16", "serviceSubnet": "10.43.0.0/16"},
            "etcd": {"local": {"imageTag": f"{lab_variables['keel_etcd_version']}-0"}},
        },
        {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "failSwapOn": False,
            **lab_variables["keel_kubelet_config"],
        },
        {
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            "mode": "nftables",
            # The size of the connection table belongs to the machine.
            "conntrack": {"maxPerCore": 0},
        },
    ]
    return yaml.safe_dump_all(documents)


def join(token: str, ca_hash: str, certificate_key: str = "") -> str:
    """With the key, the host joins the control plane."""
    document = {
        "apiVersion": _API,
        "kind": "JoinConfiguration",
        "discovery": {"bootstrapToken": {"apiServerEndpoint": _ENDPOINT, "token": token, "caCertHashes": [ca_hash]}},
        "nodeRegistration": _REGISTRATION,
        **({"controlPlane": {"certificateKey": certificate_key}} if certificate_key else {}),
    }
    return yaml.safe_dump(document)
