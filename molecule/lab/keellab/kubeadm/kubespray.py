"""Kubespray's paths and habits, as its roles had them in 2026: etcd as a service, aescbc, and a proxy on each agent."""

import base64
import json
import secrets

from .. import artifacts, peer
from ..hosts import Host
from . import remote, stock
from .stock import Document, Stock

_ETCD_SSL, _SSL, _CONFIG = "/etc/ssl/etcd/ssl", "/etc/kubernetes/ssl", "/etc/kubernetes"
_ETCD_UNIT = """\
[Service]
Type=notify
EnvironmentFile=/etc/etcd.env
ExecStart=/usr/local/bin/etcd
Restart=always
[Install]
WantedBy=multi-user.target
"""
_KUBELET_UNIT = """\
[Service]
EnvironmentFile=-/etc/kubernetes/kubelet.env
ExecStart=/usr/bin/kubelet \\
\t$KUBE_LOG_LEVEL \\
\t$KUBELET_ADDRESS \\
\t$KUBELET_HOSTNAME \\
\t$KUBELET_ARGS \\
\t$KUBELET_CLOUDPROVIDER
Restart=always
RestartSec=2
[Install]
WantedBy=multi-user.target
"""
_CERTIFICATES = """
set -eu; mkdir -p {folder}; cd {folder}
openssl req -x509 -newkey rsa:2048 -nodes -keyout ca-key.pem -out ca.pem -days 36500 -subj /CN=etcd-ca
for name in {names}; do
    openssl req -x509 -newkey rsa:2048 -nodes -keyout $name-key.pem -out $name.pem -days 36500 -subj /CN=etcd-$name \\
        -CA ca.pem -CAkey ca-key.pem -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=clientAuth,serverAuth \\
        -addext subjectAltName=DNS:localhost,IP:127.0.0.1,{addresses}
done
"""


def _arguments(flags: dict[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in flags.items()]


def _volume(name: str, on_host: str, inside: str) -> Document:
    return {"name": name, "hostPath": on_host, "mountPath": inside}


class Kubespray(Stock):
    def node_name(self, host: Host) -> str:
        return f"node-{host.number}"

    def _etcd_environment(self, host: Host) -> str:
        peers = {f"etcd{number}": f"https://{each.address}:2380" for number, each in enumerate(self.servers, 1)}
        client, name = f"https://{host.address}:2379", f"etcd{self.servers.index(host) + 1}"
        tls = {"TRUSTED_CA_FILE": "ca", "CERT_FILE": f"member-{host.name}", "KEY_FILE": f"member-{host.name}-key"}
        settings = {
            **{"NAME": name, "DATA_DIR": "/var/lib/etcd", "PROXY": "off", "ELECTION_TIMEOUT": "5000"},
            **{"HEARTBEAT_INTERVAL": "250", "AUTO_COMPACTION_RETENTION": "8", "QUOTA_BACKEND_BYTES": "2147483648"},
            **{"ADVERTISE_CLIENT_URLS": client, "LISTEN_CLIENT_URLS": f"{client},https://127.0.0.1:2379"},
            **{"INITIAL_ADVERTISE_PEER_URLS": peers[name], "LISTEN_PEER_URLS": peers[name]},
            "INITIAL_CLUSTER": ",".join(f"{member}={url}" for member, url in peers.items()),
            **{f"{side}{key}": f"{_ETCD_SSL}/{file}.pem" for side in ("", "PEER_") for key, file in tls.items()},
            **{"CLIENT_CERT_AUTH": "true", "PEER_CLIENT_CERT_AUTH": "True"},
        }
        return "# etcd's settings\n" + "".join(f"ETCD_{key}={value}\n" for key, value in settings.items())

    def files(self, host: Host) -> dict[str, str]:
        kubelet = (
            f'KUBE_LOG_LEVEL="--v=2"\nKUBELET_ADDRESS="--node-ip={host.address}"\nKUBELET_CLOUDPROVIDER=""\n'
            f'KUBELET_HOSTNAME="--hostname-override={self.node_name(host)}"\n'
            f'KUBELET_ARGS="--bootstrap-kubeconfig={_CONFIG}/bootstrap-kubelet.conf \\\n'
            f'--config={_CONFIG}/kubelet-config.yaml \\\n--kubeconfig={_CONFIG}/kubelet.conf \\\n "\n'
        )
        found = {
            **{path: text for path, text in super().files(host).items() if "kubelet" not in path},
            "/etc/systemd/system/kubelet.service": _KUBELET_UNIT,
            f"{_CONFIG}/kubelet.env": kubelet,
            f"{_CONFIG}/kubelet-config.yaml": json.dumps(self._own_kubelet()),
            "/etc/containerd/certs.d/docker.io/hosts.toml": (
                'server = "https://registry-1.docker.io"\n[host."https://mirror.lab.local"]\n'
                'capabilities = ["pull","resolve"]\nskip_verify = false\noverride_path = false\n'
            ),
        }
        if host in self.servers:
            scheduler = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
            scheduler_config = {**scheduler, "clientConnection": {"kubeconfig": f"{_CONFIG}/scheduler.conf"}}
            policy = {
                "apiVersion": "audit.k8s.io/v1",
                "kind": "Policy",
                "rules": [{"level": "Metadata", "verbs": ["delete"]}],
            }
            found["/etc/systemd/system/etcd.service"] = _ETCD_UNIT
            found["/etc/etcd.env"] = self._etcd_environment(host)
            found[f"{_CONFIG}/kubescheduler-config.yaml"] = json.dumps(scheduler_config)
            found[f"{_CONFIG}/audit-policy/policy.yaml"] = json.dumps(policy)
        return found

    def _own_kubelet(self) -> Document:
        return {
            **self.kubelet(),
            "authentication": {"x509": {"clientCAFile": f"{_SSL}/ca.crt"}},
            "staticPodPath": f"{_CONFIG}/manifests",
            **{"cgroupDriver": "systemd", "rotateCertificates": True, "address": "::", "maxPods": 90},
            **{"clusterDomain": "cluster.local", "clusterDNS": ["10.233.0.10"], "resolvConf": "/etc/resolv.conf"},
        }

    def script(self) -> str:
        return f"mkdir -p {_SSL} && ln -s ssl {_CONFIG}/pki && {super().script()}"

    def before_init(self) -> None:
        first = self.servers[0]
        names = " ".join(f"{kind}-{each.name}" for each in self.servers for kind in ("member", "node"))
        addresses = ",".join(f"IP:{each.address}" for each in self.servers)
        remote.run(first, _CERTIFICATES.format(folder=_ETCD_SSL, names=names, addresses=addresses))
        packed = remote.run(first, f"tar -c {_ETCD_SSL} | base64")
        keys = [{"name": "key", "secret": base64.b64encode(secrets.token_hex(16).encode()).decode()}]
        encryption = {
            **{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration"},
            "resources": [{"resources": ["secrets"], "providers": [{"aescbc": {"keys": keys}}, {"identity": {}}]}],
        }
        for host in self.servers:
            remote.run(host, "base64 -d | tar -x -C /", packed)
            remote.send(
                host,
                "cd /usr/local/bin; cat >etcd; chmod +x etcd",
                artifacts.ensure() / artifacts.ETCD_DIRECTORY / "etcd",
            )
            remote.write(host, {f"{_SSL}/secrets_encryption.yaml": json.dumps(encryption)})
            remote.run(host, f"cp {_ETCD_SSL}/ca.pem {_SSL}/oidc-ca.pem")
            remote.run(host, "useradd --system etcd; install -d -o etcd -m 700 /var/lib/etcd")
            remote.run(host, "systemctl enable --now --no-block etcd")

    def after_join(self, host: Host) -> None:
        if host in self.servers:
            return
        container = {
            **{"name": "proxy", "image": peer.HAPROXY_IMAGE, "command": ["haproxy", "-f", "/etc/nginx/proxy.cfg"]},
            "volumeMounts": [{"name": "config", "mountPath": "/etc/nginx"}],
        }
        volumes = [{"name": "config", "hostPath": {"path": "/etc/nginx"}}]
        pod = {
            **{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "nginx-proxy", "namespace": "kube-system"}},
            "spec": {"hostNetwork": True, "containers": [container], "volumes": volumes},
        }
        remote.send(host, "ctr -n k8s.io images import -", peer.ensure() / "haproxy.tar")
        config = stock.balancer("127.0.0.1:6443", self.servers)
        remote.write(host, {"/etc/nginx/proxy.cfg": config, f"{_CONFIG}/manifests/nginx-proxy.yml": json.dumps(pod)})
        remote.run(
            host, f"sed -i 's/{stock.ENDPOINT}/localhost:6443/' {_CONFIG}/kubelet.conf; systemctl restart kubelet"
        )

    def cluster(self) -> Document:
        endpoints, node = [f"https://{each.address}:2379" for each in self.servers], f"node-{self.servers[0].name}"
        tls = {"caFile": "ca", "certFile": node, "keyFile": f"{node}-key"}
        api = {
            **{"bind-address": "::", "encryption-provider-config": f"{_SSL}/secrets_encryption.yaml"},
            **{"audit-policy-file": f"{_CONFIG}/audit-policy/policy.yaml", "audit-log-path": "/var/log/audit/api.log"},
            **{
                "oidc-issuer-url": "https://login.lab.local",
                "oidc-client-id": "lab",
                "oidc-ca-file": f"{_SSL}/oidc-ca.pem",
            },
            **{"service-node-port-range": "30000-31000", "kubelet-preferred-address-types": "InternalDNS,InternalIP"},
        }
        scheduler = f"{_CONFIG}/kubescheduler-config.yaml"
        return {
            **super().cluster(),
            **{"clusterName": "cluster.local", "certificatesDir": _SSL},
            "networking": {"podSubnet": "10.233.64.0/18", "serviceSubnet": "10.233.0.0/18"},
            "etcd": {
                "external": {"endpoints": endpoints, **{key: f"{_ETCD_SSL}/{file}.pem" for key, file in tls.items()}}
            },
            "apiServer": {
                "extraArgs": _arguments(api),
                "certSANs": ["localhost", "127.0.0.1", "lb-apiserver.kubernetes.local"],
                "extraVolumes": [
                    _volume("audit-policy", f"{_CONFIG}/audit-policy", f"{_CONFIG}/audit-policy"),
                    {
                        **_volume("audit-logs", "/var/log/kubernetes/audit", "/var/log/audit"),
                        "pathType": "DirectoryOrCreate",
                    },
                ],
            },
            "scheduler": {
                "extraArgs": _arguments({"config": scheduler}),
                "extraVolumes": [_volume("config", scheduler, scheduler)],
            },
        }

    def proxy(self) -> Document:
        return {**super().proxy(), "mode": "nftables"}
