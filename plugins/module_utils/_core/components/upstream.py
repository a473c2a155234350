"""A mirror has the same paths as upstream."""

from __future__ import annotations

from dataclasses import dataclass

from .needs import Binary


@dataclass(frozen=True)
class Published:
    url: str
    checksums_url: str
    # This is the binary's path in the archive, or empty if the download is the binary itself.
    member: str = ""


def published(binary: Binary, architecture: str, mirror: str) -> Published:
    version, name = binary.version, binary.name
    if binary.product == "kubernetes":
        url = f"{mirror or 'https://dl.k8s.io'}/release/v{version}/bin/linux/{architecture}/{name}"
        return Published(url, f"{url}.sha256")
    if binary.product == "helm":
        url = f"{mirror or 'https://get.helm.sh'}/helm-v{version}-linux-{architecture}.tar.gz"
        return Published(url, f"{url}.sha256sum", f"linux-{architecture}/{name}")
    etcd = f"etcd-v{version}-linux-{architecture}"
    containerd = f"containerd-{version}-linux-{architecture}.tar.gz"
    crictl = f"crictl-v{version}-linux-{architecture}.tar.gz"
    repository, file, checksums, member = {
        "etcd": ("etcd-io/etcd", f"{etcd}.tar.gz", "SHA256SUMS", f"{etcd}/{name}"),
        "containerd": ("containerd/containerd", containerd, f"{containerd}.sha256sum", f"bin/{name}"),
        "runc": ("opencontainers/runc", f"runc.{architecture}", "runc.sha256sum", ""),
        "crictl": ("kubernetes-sigs/cri-tools", crictl, f"{crictl}.sha256", name),
    }[binary.product]
    release = f"{mirror or 'https://github.com'}/{repository}/releases/download/v{version}"
    return Published(f"{release}/{file}", f"{release}/{checksums}", member)
