"""Fetch the binaries that the artifacts are made of."""

import hashlib
import inspect
import os
import platform
import shutil
import tarfile
import urllib.request
from collections.abc import Callable, Sequence
from pathlib import Path

from . import images
from .cache import cached
from .system import LabError, call

ARCH = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
KUBERNETES_BINARIES = (
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "kube-proxy",
    "kubectl",
)


def sha256(path: Path) -> str:
    with path.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


def kubernetes(version: str) -> Path:
    def from_upstream(target: Path) -> None:
        for name in KUBERNETES_BINARIES:
            _download(f"https://dl.k8s.io/release/v{version}/bin/linux/{ARCH}/{name}", target / name)

    packages = [f"kubernetes-server={version}", f"kubernetes-client={version}"]
    return _binaries(f"kubernetes-{version}", KUBERNETES_BINARIES, packages, from_upstream)


def kubeadm(version: str) -> Path:
    def from_upstream(target: Path) -> None:
        _download(f"https://dl.k8s.io/release/v{version}/bin/linux/{ARCH}/kubeadm", target / "kubeadm")

    return _binaries(f"kubeadm-{version}", ["kubeadm"], [f"kubernetes-node={version}"], from_upstream) / "kubeadm"


def coredns(version: str) -> Path:
    def from_upstream(target: Path) -> None:
        archive = target / f"coredns_{version}_linux_{ARCH}.tgz"
        _download(f"https://github.com/coredns/coredns/releases/download/v{version}/{archive.name}", archive)
        with tarfile.open(archive) as tar:
            binary = tar.extractfile("coredns")
            if binary is None:
                raise LabError(f"{archive.name} holds no coredns binary.")
            (target / "coredns").write_bytes(binary.read())
        archive.unlink()

    return _binaries(f"coredns-{version}", ["coredns"], [f"coredns={version}"], from_upstream)


def etcd(version: str) -> Path:
    """From its release, whose checksums are in one file."""
    release, stem = f"https://github.com/etcd-io/etcd/releases/download/v{version}", f"etcd-v{version}-linux-{ARCH}"

    def build(target: Path) -> None:
        _download(f"{release}/{stem}.tar.gz", target / "archive", f"{release}/SHA256SUMS")
        call("tar", "-C", target, "--strip-components=1", "--no-same-owner", "-xf", target / "archive")

    return cached(f"etcd-{version}", stem, build)


def _released(name: str, files: Sequence[str], package: str, url: str, checksums_url: str) -> Path:
    """Programs that upstream publishes in one archive."""

    def from_upstream(target: Path) -> None:
        _download(url, target / "archive", checksums_url)
        with tarfile.open(target / "archive") as tar:
            for member in tar:
                if Path(member.name).name in files and (content := tar.extractfile(member)):
                    (target / Path(member.name).name).write_bytes(content.read())
        (target / "archive").unlink()

    return _binaries(name, files, [package], from_upstream)


def helm(version: str) -> Path:
    url = f"https://get.helm.sh/helm-v{version}-linux-{ARCH}.tar.gz"
    return _released(f"helm-{version}", ["helm"], f"kubernetes-helm={version}", url, f"{url}.sha256sum")


def traefik(version: str) -> Path:
    stem = f"https://github.com/traefik/traefik/releases/download/v{version}/traefik_v{version}"
    url = f"{stem}_linux_{ARCH}.tar.gz"
    return _released(f"traefik-{version}", ["traefik"], f"traefik={version}", url, f"{stem}_checksums.txt")


def prometheus() -> Path:
    """A root file system with Debian 13's Prometheus and promtool."""
    options = ("--variant=extract", "--include=prometheus,promtool")
    return cached("prometheus", options, lambda target: images.bootstrap("trixie", target / "root", *options)) / "root"


def s3_server() -> Path:
    def from_upstream(_: Path) -> None:
        raise LabError("the S3 server comes from conda-forge only. Put micromamba on PATH.")

    return _binaries("seaweedfs", ["weed"], ["seaweedfs"], from_upstream) / "weed"


def debian_tools() -> Path:
    """Debian 13's etcd, busybox and curl with their libraries, unpacked as a root file system."""
    options = ("--variant=extract", "--include=etcd-server,etcd-client,busybox-static,curl")
    return (
        cached("debian-tools", options, lambda target: images.bootstrap("trixie", target / "root", *options)) / "root"
    )


def newer_etcd() -> Path:
    """The directory of Debian testing's etcd programs, whatever their version is now."""
    # Testing's index expires within a week, and a mirror may lag. Its signature is still checked.
    options = ("--variant=extract", "--include=etcd-server,etcd-client", '--aptopt=Acquire::Check-Valid-Until "false"')
    root = cached("newer-etcd", options, lambda target: images.bootstrap("forky", target / "root", *options)) / "root"
    return root / "usr/bin"


def newer_containerd() -> Path:
    """A root file system with Debian testing's containerd 2 and runc."""
    options = ("--variant=extract", "--include=containerd,runc", '--aptopt=Acquire::Check-Valid-Until "false"')
    return (
        cached("newer-containerd", options, lambda target: images.bootstrap("forky", target / "root", *options))
        / "root"
    )


def _binaries(name: str, files: Sequence[str], packages: list[str], from_upstream: Callable[[Path], None]) -> Path:
    def build(target: Path) -> None:
        if shutil.which("micromamba"):
            prefix = target / "prefix"
            call("micromamba", "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", *packages)
            for file in files:
                shutil.copy(prefix / "bin" / file, target / file)
            shutil.rmtree(prefix)
        else:
            from_upstream(target)
        for file in files:
            os.chmod(target / file, 0o755)

    return cached(name, (ARCH, files, packages, inspect.getsource(from_upstream)), build)


def _download(url: str, target: Path, checksums_url: str = "") -> None:
    try:
        with urllib.request.urlopen(checksums_url or f"{url}.sha256", timeout=60) as response:
            expected = response.read().decode().split()
        with urllib.request.urlopen(url, timeout=60) as response, target.open("wb") as handle:
            shutil.copyfileobj(response, handle)
    except OSError as error:
        raise LabError(
            f"cannot download {url}: {error}. With micromamba on PATH, conda-forge is used where it can be."
        ) from error
    if sha256(target) not in expected:
        raise LabError(f"{url} does not match its published checksum.")
