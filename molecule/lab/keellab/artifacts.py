"""The same binaries in two layouts: that of `keel_artifacts_dir`, and that of the upstream download sites."""

import os
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import containers, sources
from .cache import cached
from .sources import ARCH
from .system import LabError, call

# Clusters get the first, and the scenario `upgrade` starts from the second.
KUBERNETES_VERSIONS = tuple(os.environ.get("KUBEKEEL_LAB_KUBERNETES", "1.34.3,1.33.4").split(","))
_DEBIANS_ETCD = "3.5.16"
ETCD_VERSION = os.environ.get("KUBEKEEL_LAB_ETCD", _DEBIANS_ETCD)
COREDNS_VERSION = os.environ.get("KUBEKEEL_LAB_COREDNS", "1.8.4")
HELM_VERSION = "4.2.0"
PAUSE_IMAGE = "lab.local/pause:1"
BUSYBOX_IMAGE = "lab.local/busybox:1"
COREDNS_IMAGE = f"lab.local/coredns:{COREDNS_VERSION}"

KUBECTL = f"kubernetes/v{KUBERNETES_VERSIONS[0]}/{ARCH}/kubectl"
ETCD_DIRECTORY = f"etcd/v{ETCD_VERSION}/{ARCH}"
HELM_DIRECTORY = f"helm/v{HELM_VERSION}/{ARCH}"
ETCD_BINARIES = ("etcd", "etcdctl", "etcdutl")


def ensure() -> Path:
    with ThreadPoolExecutor() as pool:
        unpacking = pool.submit(sources.debian_tools)
        kubernetes = {version: sources.kubernetes(version) for version in KUBERNETES_VERSIONS}
        coredns = sources.coredns(COREDNS_VERSION)
        helm = sources.helm(HELM_VERSION)
        debian = unpacking.result()
    etcd = debian / "usr/bin" if ETCD_VERSION == _DEBIANS_ETCD else sources.etcd(ETCD_VERSION)

    def build(target: Path) -> None:
        for version, binaries in kubernetes.items():
            _link(binaries, target / f"kubernetes/v{version}/{ARCH}", sources.KUBERNETES_BINARIES)
        found = call(etcd / "etcd", "--version").splitlines()[0]
        if not found.endswith(f" {ETCD_VERSION}"):
            raise LabError(f"Debian 13 now has `{found}`. Change _DEBIANS_ETCD in {__file__}.")
        _link(etcd, target / ETCD_DIRECTORY, ETCD_BINARIES)
        _link(helm, target / HELM_DIRECTORY, ("helm",))
        _write_images(target / "images" / ARCH, debian, coredns)

    code = [Path(file).read_text() for file in (__file__, containers.__file__)]
    return cached("artifacts", (kubernetes, coredns, debian, etcd, helm, code), build)


def publish(artifacts: Path, mirror: Path) -> None:
    """Fill a mirror with copies, so that a test may damage them without harm to the cache."""
    for version in KUBERNETES_VERSIONS:
        directory = mirror / f"release/v{version}/bin/linux/{ARCH}"
        shutil.copytree(artifacts / f"kubernetes/v{version}/{ARCH}", directory, dirs_exist_ok=True)
        for name in sources.KUBERNETES_BINARIES:
            (directory / f"{name}.sha256").write_text(sources.sha256(directory / name))
    stem = f"etcd-v{ETCD_VERSION}-linux-{ARCH}"
    archive = mirror / f"etcd-io/etcd/releases/download/v{ETCD_VERSION}/{stem}.tar.gz"
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        tar.add(artifacts / ETCD_DIRECTORY, stem)
    archive.with_name("SHA256SUMS").write_text(f"{sources.sha256(archive)}  {archive.name}\n")
    archive = mirror / f"helm-v{HELM_VERSION}-linux-{ARCH}.tar.gz"
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        tar.add(artifacts / HELM_DIRECTORY, f"linux-{ARCH}")
    archive.with_name(f"{archive.name}.sha256sum").write_text(f"{sources.sha256(archive)}  {archive.name}\n")


def _link(source: Path, target: Path, names: tuple[str, ...]) -> None:
    target.mkdir(parents=True)
    for name in names:
        (target / name).hardlink_to(source / name)


def _write_images(target: Path, debian: Path, coredns: Path) -> None:
    target.mkdir(parents=True)
    busybox = containers.busybox_files(debian)
    workload = {**busybox, **containers.curl_files(debian)}
    dns = {"coredns": (coredns / "coredns").read_bytes()}
    containers.write_archive(target / "pause.tar", PAUSE_IMAGE, busybox, {"Entrypoint": containers.PAUSE_COMMAND})
    containers.write_archive(target / "busybox.tar", BUSYBOX_IMAGE, workload, {"Cmd": ["sh"]})
    containers.write_archive(target / "coredns.tar", COREDNS_IMAGE, dns, {"Entrypoint": ["/coredns"]})
