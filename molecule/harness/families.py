"""What the scenarios of IPv6 and dual stack share."""

import ipaddress
import shlex

from . import lab
from .waiting import wait_for

# One router advertisement, with a prefix for autoconfiguration if one is given.
_ADVERTISE = """
import socket, struct, sys
packet = struct.pack("!BBHBBHII", 134, 0, 0, 64, 0, int(sys.argv[2]), 0, 0)
for prefix in sys.argv[3:]:
    packet += struct.pack("!BBBBIII", 3, 4, 64, 0xC0, 86400, 14400, 0) + socket.inet_pton(socket.AF_INET6, prefix)
with socket.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_ICMPV6) as router:
    router.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS, 255)
    router.sendto(packet, (sys.argv[1], 0, 0, socket.if_nametoindex("lab")))
"""


def advertise(host, seconds, *prefixes):
    """The controller is the host's router for that long."""
    link_local = lab.ssh(host, "ip -6 -brief address show dev eth0 scope link").stdout.split()[2].partition("/")[0]
    lab.run("python3", "-c", _ADVERTISE, link_local, str(seconds), *prefixes)


def default_route(host):
    return lab.ssh(host, "ip -6 route show default").stdout


def take_temporary_addresses(host):
    """As a host with privacy extensions does. It then sends from those."""
    lab.ssh(host, "sysctl net.ipv6.conf.eth0.use_tempaddr=2")
    advertise(host, 0, "fd00:77::")
    wait_for("a temporary address", lambda: lab.ssh(host, "ip -6 address show temporary -tentative").stdout)


def internal_ips(cluster, node):
    addresses = cluster.get("node", node)["status"]["addresses"]
    return [each["address"] for each in addresses if each["type"] == "InternalIP"]


def serve(cluster, name, nodes, families):
    """A pod on each node that answers with the node's name, and a NodePort Service. Returns that."""
    for node in nodes:
        script = f"mkdir /tmp/www; echo {node} >/tmp/www/index.html; httpd -f -p 8080 -h /tmp/www"
        cluster.pod(f"{name}-{node}", node, script, app=name)
    return service(cluster, name, name, families)


def service(cluster, name, app, families):
    spec = {
        "type": "NodePort",
        "selector": {"app": app},
        "ports": [{"port": 80, "targetPort": 8080}],
        "ipFamilies": [f"IPv{each}" for each in families],
        "ipFamilyPolicy": "RequireDualStack" if families[1:] else "SingleStack",
    }
    cluster.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
    return cluster.get("service", name)["spec"]


def check_reaches(cluster, client, name, nodes, family):
    """By name, over that family alone, every one of the pods."""
    ask = f"curl -sS -m 3 -w '%{{remote_ip}}\\n' http://{name}.default.svc.cluster.local/ -{family}"

    def answered():
        words = cluster.kubectl(
            "exec", client, "--", "sh", "-c", f"for i in $(seq 40); do {ask} || exit 1; done"
        ).split()
        return set(words[::2]) == set(nodes) and {ipaddress.ip_address(each).version for each in words[1::2]} == {
            family
        }

    wait_for(f"answers from {nodes} over IPv{family}", answered, 120)


def check_node_port(address, port, nodes):
    ask = f"for i in $(seq 40); do curl -sS -m 3 {shlex.quote(lab.url(address, port, 'http'))} || exit 1; done"
    wait_for(f"the node port at {address}", lambda: set(lab.run("sh", "-c", ask).stdout.split()) == set(nodes))
