"""kubeadm and the images that it expects, made of the lab's own binaries. For the benchmark, and for adoption."""

import re
from pathlib import Path

from . import containers, images, sources
from .artifacts import ETCD_VERSION, KUBERNETES_VERSIONS
from .cache import cached
from .sources import ARCH
from .system import call

_REGISTRY = "registry.k8s.io"
# The tag that this version of kubeadm asks for.
_PAUSE = "pause:3.10.1"
HAPROXY_IMAGE = "lab.local/haproxy:1"
_CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")


def ensure() -> Path:
    """A directory with `bin`, and with image archives in `images/node` and `images/server`."""
    version = KUBERNETES_VERSIONS[0]
    kubernetes, kubeadm = sources.kubernetes(version), sources.kubeadm(version)
    debian, host = sources.debian_tools(), images.ensure("default") / "root"

    def build(target: Path) -> None:
        (target / "bin").mkdir()
        for program in (kubeadm, kubernetes / "kubelet", kubernetes / "kubectl"):
            (target / "bin" / program.name).hardlink_to(program)

        def image(kind: str, tag: str, files: containers.Files, **settings: list[str]) -> None:
            archive = target / "images" / kind / f"{tag.partition(':')[0]}.tar"
            archive.parent.mkdir(parents=True, exist_ok=True)
            containers.write_archive(archive, f"{_REGISTRY}/{tag}", files, settings)

        runtime = _libraries(debian, "/usr/bin/etcd")
        for name in _CONTROL_PLANE:
            image("server", f"{name}:v{version}", {**runtime, f"bin/{name}": (kubernetes / name).read_bytes()})
        image("server", f"etcd:{ETCD_VERSION}-0", {**runtime, "bin/etcd": (debian / "usr/bin/etcd").read_bytes()})
        proxy = {
            **_libraries(host, "/usr/sbin/nft"),
            "bin/nft": (host / "usr/sbin/nft").read_bytes(),
            # Without it nft lists protocols by number, and a starting kube-proxy deletes all Services as stale.
            "etc/protocols": (host / "etc/protocols").read_bytes(),
            "usr/local/bin/kube-proxy": (kubernetes / "kube-proxy").read_bytes(),
            **_iptables(host),
        }
        image("node", f"kube-proxy:v{version}", proxy)
        image("node", _PAUSE, containers.busybox_files(debian), Entrypoint=containers.PAUSE_COMMAND)
        balancer = {**_libraries(host, "/usr/sbin/haproxy"), "bin/haproxy": (host / "usr/sbin/haproxy").read_bytes()}
        containers.write_archive(target / "haproxy.tar", HAPROXY_IMAGE, balancer, {})

    code = [Path(file).read_text() for file in (__file__, containers.__file__)]
    return cached("peer", (kubernetes, kubeadm, debian, host, code), build)


def _iptables(root: Path) -> containers.Files:
    extensions = {str(path.relative_to(root)): path.read_bytes() for path in root.glob("usr/lib/*/xtables/*.so")}
    maths = {str(path.relative_to(root / "usr")): path.read_bytes() for path in root.glob("usr/lib/*/libm.so.6")}
    names = (f"bin/{family}tables{job}" for family in ("ip", "ip6") for job in ("", "-save", "-restore"))
    return {
        **_libraries(root, "/usr/sbin/xtables-nft-multi"),
        **extensions,
        **maths,
        "bin/xtables-nft-multi": (root / "usr/sbin/xtables-nft-multi").read_bytes(),
        **dict.fromkeys(names, "xtables-nft-multi"),
    }


def _libraries(root: Path, program: str) -> containers.Files:
    """The dynamic loader, and what it loads for a program of that root file system."""
    loader = next(root.glob("usr/lib/*-linux-gnu/ld-linux*")).relative_to(root)
    paths = re.findall(r"=> /(\S+)", call("chroot", root, f"/{loader}", "--list", program))
    interpreter = f"{'lib64' if ARCH == 'amd64' else 'lib'}/{loader.name}"
    return {**{path: (root / path).read_bytes() for path in paths}, interpreter: (root / loader).read_bytes()}
