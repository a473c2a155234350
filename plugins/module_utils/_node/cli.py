"""Each service of the `kubekeel` command imports only what it uses: agents lack the servers' libraries."""

from __future__ import annotations

import argparse
import logging
import os
import sys

from .._core import layout, values
from .._core.errors import KeelError
from .._host.host import Host

_COMMANDS = {
    "status": "try this node's services and network, and fail if it does not work",
    "kubectl": "run kubectl as an administrator (servers)",
    "etcdctl": "run etcdctl against this host's member (etcd hosts)",
    "helm": "run Helm as an administrator (servers, with keel_charts)",
    "kubeconfig": "print a new kubeconfig for an administrator (servers)",
    "policy": "explain whether the NetworkPolicies allow a connection (servers)",
    "follow": "take the cluster's package now, and go back if it fails (agents)",
    "before-containerd": "service: merge containerd's configuration with its drop-ins",
    "before-etcd": "service: refuse to start an etcd member that has lost its data, and list what is revoked",
    "before-etcd-stops": "service: hand etcd's leadership and clients over, while the API servers hold their writes",
    "before-kubelet": "service: list the pods' name servers, and drop the checkpoints that a power cut has emptied",
    "before-proxy": "service: clear what an earlier kube-proxy left half deleted",
    "before-stop": "service: drain an ephemeral agent and leave the cluster, if the host is powering off",
    "boot": "service: set up the kernel, and reissue a server's expired certificates",
    "serve": "service: the join server",
    "standby": f"service: join as {layout.JOIN_FILE} says",
    "start-apiserver": "service: learn what is revoked, and then become the API server",
    "sync": "service: follow the cluster's servers, pod routes and certificates",
    "try-package": "service: switch to the cluster's package, and go back if it fails",
}
# These tools get the rest of the command line as it is.
_TOOLS = ("kubectl", "etcdctl", "helm", "start-apiserver")


def _tool(name: str, arguments: list[str]) -> None:
    from .._host.store import node_files

    versions = node_files.require_server(Host()).config.versions
    if name == "kubectl":
        path = layout.program("kubernetes", versions.kubernetes, name)
        settings = {"KUBECONFIG": layout.current("admin.kubeconfig")}
    elif name == "helm":
        installed = Host().disk.glob(layout.PROGRAMS, "helm/v*/helm")
        if not installed:
            raise KeelError("This server has no Helm. Set keel_charts or keel_helm_version, and run site.")
        path = str(max(installed, key=lambda each: values.version_key(each.parent.name[1:])))
        settings = {"KUBECONFIG": layout.current("admin.kubeconfig")}
    else:
        path = layout.program("etcd", versions.etcd, name)
        settings = {
            "ETCDCTL_CACERT": layout.current("pki/etcd-server-ca.crt"),
            "ETCDCTL_CERT": layout.current("pki/etcd-client.crt"),
            "ETCDCTL_KEY": layout.current("pki/etcd-client.key"),
        }
    os.execve(path, [name, *arguments], {**os.environ, **settings})


def _print_kubeconfig() -> None:
    import yaml

    from .._steps import executor
    from .._steps.cluster import credentials

    document = executor.execute(credentials.run(Host(), credentials.CredentialsRequest(kubeconfig=True))).values[
        "kubeconfig"
    ]
    print(yaml.safe_dump(document), end="")


def _print_document() -> None:
    from .._core.rules import status_document
    from .._steps.node import node_status

    document = node_status.document(Host())
    print(status_document.text(document), end="")
    sys.exit(not document["healthy"])


def _print_status() -> None:
    from .._steps import on_node
    from .._steps.node import node_status

    host = Host()
    lines, works = on_node.settled(host, lambda: node_status.report(host), lambda found: found[1])
    print(*lines, sep="\n")
    sys.exit(not works)


def _explain(arguments: argparse.Namespace) -> None:
    from .._steps.network import explain

    try:
        is_allowed, lines = explain.run(Host(), arguments.source, arguments.target, arguments.port)
    except KeelError as error:
        print(f"kubekeel: {error}", file=sys.stderr)
        sys.exit(2)
    print(*lines, sep="\n")
    sys.exit(not is_allowed)


def _add_explain(policy: argparse.ArgumentParser) -> None:
    text = "Exits with 0 if the connection is allowed, 1 if it is denied, and 2 if that cannot be told."
    explain = policy.add_subparsers(dest="action", required=True).add_parser("explain", description=text, help=text)
    explain.add_argument("source", metavar="FROM", help="NAMESPACE/POD, a pod of default, node:NAME, or an address")
    explain.add_argument("target", metavar="TO", help="the same, for the end that takes the connection")
    explain.add_argument("port", metavar="PORT", help="a number or a name, with /udp or /sctp unless it is TCP")


def _own_package() -> str:
    """Returns nothing for a copy that is not installed, and so may be gone after a power cut."""
    path = os.path.join(layout.PACKAGES, os.path.basename(os.path.realpath(sys.argv[0])))
    return path if os.path.exists(path) else ""


def _dispatch(command: str, arguments: list[str]) -> None:
    if command == "before-etcd":
        from . import boot

        boot.before_etcd(Host())
    elif command == "before-etcd-stops":
        from .._steps.cluster import leadership

        leadership.before_stop(Host())
    elif command == "start-apiserver":
        from . import boot

        environment = dict(os.environ)
        boot.before_api_server(Host())
        os.execve(arguments[0], arguments, environment)
    elif command == "before-containerd":
        from . import boot

        boot.before_containerd(Host())
    elif command == "before-kubelet":
        from . import boot

        boot.before_kubelet(Host())
    elif command == "before-proxy":
        Host().pod_network.drop_emptied_proxy_chains()
    elif command == "before-stop":
        from .._steps.ephemeral import leaving

        leaving.at_stop(Host())
    elif command == "status":
        _print_status()
    elif command == "kubeconfig":
        _print_kubeconfig()
    elif command == "follow":
        from .._steps.following import follower

        print(f"This node runs {follower.at_once(Host(), _own_package())}.")
    elif command == "try-package":
        from .._steps.following import trial

        trial.run(Host())
    elif command == "boot":
        from . import boot

        boot.main(Host())
    elif command == "serve":
        from . import join_server

        join_server.main(Host())
    elif command == "standby":
        from . import standby_client

        standby_client.main(Host(), _own_package() or os.readlink(layout.COMMAND))
    elif command == "sync":
        from . import idle_tasks, sync

        idle_tasks.start(_own_package())
        sync.main(Host())
    else:
        _tool(command, arguments)


def main() -> None:
    parser = argparse.ArgumentParser("kubekeel")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, text in _COMMANDS.items():
        commands.add_parser(name, help=text, description=text)
    _add_explain(commands.choices["policy"])
    text = "print JSON, in which a server also tells of the whole cluster, and fail unless that is healthy"
    commands.choices["status"].add_argument("--json", action="store_true", help=text)
    is_tool = bool(set(sys.argv[1:2]) & set(_TOOLS))
    parsed = parser.parse_args(sys.argv[1:2] if is_tool else sys.argv[1:])
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        if parsed.command == "policy":
            _explain(parsed)
        elif parsed.command == "status" and parsed.json:
            _print_document()
        else:
            _dispatch(parsed.command, sys.argv[2:])
    except PermissionError as error:
        sys.exit(f"kubekeel: {error}. Run it as root.")
    except (KeelError, OSError) as error:
        sys.exit(f"kubekeel: {error}")
