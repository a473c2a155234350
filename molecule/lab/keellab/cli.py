"""The command line."""

import argparse
import os
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from . import (
    addon_artifacts,
    addons,
    controller,
    hosts,
    images,
    inventory,
    lifecycle,
    network,
    peer,
    saved,
    sources,
    ssh,
    supervisor,
    toolchain,
)
from .kubeadm import build
from .layout import FAMILIES, MIRROR, MIRROR_URL, VARS_FILE
from .system import LabError, claim_home, say


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(text.replace(",", " ").split()))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lab", description="Test hosts with systemd and sshd. See docs/lab.md.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    up = commands.add_parser("up", help="boot blank hosts, building whatever is missing first")
    up.add_argument("--image", choices=images.IMAGES, default="default")
    up.add_argument("--family", choices=FAMILIES, default="both", help="of the hosts' addresses")
    up.add_argument("hosts", nargs="+", metavar="HOST")
    start = commands.add_parser("start", help="boot an inventory's hosts, or its saved cluster, in an empty lab")
    start.add_argument("inventory", type=Path, metavar="INVENTORY")
    commands.add_parser("down", help="remove everything but the caches")
    for name, summary in {
        "off": "cut the power of hosts",
        "on": "boot hosts that are off",
        "wipe": "replace hosts with blank ones at the same addresses",
        "cut": "partition hosts from every other host",
        "mend": "undo cut",
    }.items():
        commands.add_parser(name, help=summary).add_argument("hosts", nargs="+", metavar="HOST")
    address = commands.add_parser("addr", help="print a host's address")
    address.add_argument("-6", dest="ipv6", action="store_true", help="its IPv6 address, if it has two")
    address.add_argument("host", metavar="HOST")
    remote = commands.add_parser("ssh", help="run a command on a host, as root")
    remote.add_argument("host", metavar="HOST")
    remote.add_argument("words", nargs=argparse.REMAINDER, metavar="CMD")
    commands.add_parser("vars", help="print the path of a variables file for -e @FILE")
    commands.add_parser("addon-vars", help="print the path of a second variables file, for keel_addons")
    run = commands.add_parser("run", help="run a command on the controller")
    run.add_argument("words", nargs=argparse.REMAINDER, metavar="CMD")
    commands.add_parser("mirror", help="print the download mirror's URL, then its directory")
    commands.add_parser("s3-server", help="print the path of SeaweedFS's weed, fetching it first")
    commands.add_parser("addon-images", help="print a directory with an image of Prometheus")
    commands.add_parser("promtool", help="print the path of promtool, fetching it first")
    kubernetes = commands.add_parser("kubernetes", help="print a directory with one more version's binaries")
    kubernetes.add_argument("version")
    commands.add_parser("newer-etcd", help="print a directory with Debian testing's etcd, fetching it first")
    commands.add_parser(
        "newer-containerd", help="print a directory with Debian testing's containerd and runc under usr"
    )
    commands.add_parser("kubeadm", help="print a directory with kubeadm and its images, building it first")
    built = commands.add_parser("kubeadm-cluster", help="have kubeadm build a cluster, and print its kubeconfig's path")
    built.add_argument("--servers", required=True, type=_names, metavar="HOST,...")
    built.add_argument("--agents", default=[], type=_names, metavar="HOST,...")
    built.add_argument("--layout", choices=build.LAYOUTS, default="stock")
    joining = commands.add_parser("kubeadm-join", help="have kubeadm join a blank host to that cluster")
    joining.add_argument("host", metavar="HOST")
    joining.add_argument("server", metavar="SERVER")
    commands.add_parser("setup", help="make .venv, and print a collections path that holds this checkout")
    commands.add_parser("_hub")
    commands.add_parser("_supervise").add_argument("host")
    return parser


def _become(command: list[str], environment: Mapping[str, str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec would pass that on
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(command[0], command, environment)


def _start(path: Path) -> None:
    if network.is_up():
        raise LabError("the lab is already up. Remove it first, with `lab down`.")
    toolchain.ensure_venv()
    wanted = inventory.read(path)
    if not wanted.names:
        raise LabError(f"{path} names no host.")
    for (image, family), names in wanted.kinds.items():
        if image not in images.IMAGES or family not in FAMILIES:
            raise LabError(f"{names[0]} asks for the image {image} and the family {family}. See `lab up --help`.")
        lifecycle.add(names, image, family)
    if wanted.is_saved:
        kubeconfig = VARS_FILE.with_name(f"{wanted.path.parent.name}.kubeconfig")
        saved.boot(wanted, kubeconfig)
        print(kubeconfig)
    else:
        lifecycle.on(hosts.known())


def _dispatch(arguments: argparse.Namespace) -> None:
    if arguments.command == "setup":  # `make check` needs no root, so this stays out of the lab's directory
        toolchain.ensure_venv()
        print(toolchain.collections_path(Path.home() / ".cache/kubekeel"))
        return
    if os.geteuid():
        raise LabError("the lab makes namespaces and mounts, so it needs root. Run it with sudo.")
    claim_home()
    os.environ["PATH"] = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
    if arguments.command not in {"run", "ssh"}:
        os.umask(0o022)
    match arguments.command:
        case "up":
            lifecycle.up(arguments.hosts, arguments.image, arguments.family)
        case "start":
            _start(arguments.inventory)
        case "down":
            lifecycle.down()
        case "s3-server":
            print(sources.s3_server())
        case "addon-images":
            print(addons.images())
        case "promtool":
            print(addons.promtool())
        case "kubernetes":
            print(sources.kubernetes(arguments.version))
        case "newer-etcd":
            toolchain.ensure_machine_tools()
            print(sources.newer_etcd())
        case "newer-containerd":
            toolchain.ensure_machine_tools()
            print(sources.newer_containerd())
        case "kubeadm":
            toolchain.ensure_machine_tools()
            print(peer.ensure())
        case "kubeadm-cluster":
            lifecycle.up([*arguments.servers, *arguments.agents], "default", "both")
            servers, agents = (list(map(hosts.find, names)) for names in (arguments.servers, arguments.agents))
            print(build.cluster(servers, agents, arguments.layout))
        case "_hub":
            network.serve()
        case _:
            network.enter()  # refuses if the lab is down
            _dispatch_to_running_lab(arguments)


def _dispatch_to_running_lab(arguments: argparse.Namespace) -> None:
    targets = [hosts.find(name) for name in dict.fromkeys(getattr(arguments, "hosts", []))]
    match arguments.command:
        case "off":
            lifecycle.off(targets)
        case "on":
            lifecycle.on(targets)
        case "wipe":
            lifecycle.wipe(targets)
        case "cut":
            lifecycle.cut(targets)
        case "mend":
            lifecycle.mend(targets)
        case "addr":
            print(hosts.find(arguments.host).networks[-1 if arguments.ipv6 else 0][0])
        case "ssh":
            _become(ssh.command(hosts.find(arguments.host), *arguments.words), os.environ)
        case "kubeadm-join":
            build.join(hosts.find(arguments.host), hosts.find(arguments.server))
        case "vars":
            print(VARS_FILE)
        case "addon-vars":
            print(addon_artifacts.vars_file())
        case "run":
            words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
            if not words:
                raise LabError("`lab run` needs a command.")
            toolchain.ensure_venv()
            _become(controller.command(words), controller.environment(os.environ))
        case "mirror":
            lifecycle.fill_mirror()
            print(MIRROR_URL, MIRROR, sep="\n")
        case "_supervise":
            supervisor.supervise(hosts.find(arguments.host))


def main() -> int:
    try:
        _dispatch(_parser().parse_args(sys.argv[1:]))
    except (LabError, OSError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
