"""The kinds of case in upstream's tests of NetworkPolicy, for pods a, b and c in each of the namespaces x, y and z."""

import ipaddress

from harness.traffic import policy

ALLOWING_ALL = ("no policy", "allow all over a denial", "every namespace", "an exception that another policy allows")


def pods(name):
    return {"matchLabels": {"pod": name}}


def spaces(name):
    return {"matchLabels": {"ns": name}}


def where(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, **({"values": list(values)} if values else {})}]}


def into(*peers, name="in", ports=(), target="a"):
    return policy(name, "x", pods(target), ingress=[{"from": list(peers), "ports": list(ports)}])


def out_of(*peers, name="out", ports=(), namespace="x"):
    rule = {"to": list(peers), "ports": list(ports)}
    return policy(name, namespace, pods("a"), policyTypes=["Egress"], egress=[rule])


def _blocks(ips):
    """Each block has the pod's whole cluster range, less that pod."""
    wide = [ipaddress.ip_network((ip, 56 if ":" in ip else 16), strict=False) for ip in ips]
    return [
        {"ipBlock": {"cidr": str(net), "except": [str(ipaddress.ip_network(ip))]}}
        for net, ip in zip(wide, ips, strict=True)
    ]


def by_name(ips_of, outside):
    """`ips_of` gives the addresses of NAMESPACE/POD."""
    exactly = [{"ipBlock": {"cidr": str(ipaddress.ip_network(ip))}} for ip in (*ips_of("y/b"), *outside)]
    both = ["Ingress", "Egress"]
    return {
        "no policy": [],
        "deny ingress": [policy("deny", "x")],
        "deny both": [policy("deny", "x", policyTypes=both)],
        "allow all over a denial": [
            policy("deny", "x", policyTypes=both),
            policy("all", "x", ingress=[{}], egress=[{}]),
        ],
        "a pod of the same namespace": [into({"podSelector": pods("b")})],
        "a namespace": [into({"namespaceSelector": spaces("y")})],
        "every namespace": [into({"namespaceSelector": {}})],
        "expressions": [
            into({"namespaceSelector": where("ns", "NotIn", "x"), "podSelector": where("pod", "In", "b", "c")}),
            into({"podSelector": where("odd", "Exists")}, name="exists", target="b"),
            into({"namespaceSelector": {}, "podSelector": where("odd", "DoesNotExist")}, name="not", target="c"),
        ],
        "a namespace or a pod": [into({"namespaceSelector": spaces("y")}, {"podSelector": pods("b")})],
        "a namespace and a pod": [into({"namespaceSelector": spaces("y"), "podSelector": pods("b")})],
        "stacked ports": [into(ports=[{"port": 80}]), into(name="more", ports=[{"port": 81, "protocol": "UDP"}])],
        "a whole protocol": [into({"namespaceSelector": spaces("z")}, ports=[{"protocol": "UDP"}])],
        "SCTP": [into(ports=[{"port": 81, "protocol": "SCTP"}]), out_of(ports=[{"protocol": "SCTP", "port": 80}])],
        "ranges": [
            into(ports=[{"port": 81, "endPort": 90}]),
            out_of(ports=[{"port": 1, "endPort": 80, "protocol": "UDP"}]),
        ],
        "named ports in": [
            policy("in", "x", ingress=[{"ports": [{"port": "varying"}, {"port": "serve-81-udp", "protocol": "UDP"}]}])
        ],
        "named ports out": [out_of(ports=[{"port": "varying"}])],
        "egress to a namespace and a pod": [out_of({"namespaceSelector": spaces("y"), "podSelector": pods("a")})],
        "both ends must allow": [
            into({"namespaceSelector": {}}, ports=[{"port": 80}]),
            out_of(namespace="y", ports=[{"port": 81}]),
        ],
        "blocks": [out_of(*exactly), into(*exactly)],
        "blocks with exceptions": [out_of(*_blocks(ips_of("x/b"))), into(*_blocks(ips_of("z/c")))],
        "an exception that another policy allows": [out_of(*_blocks(ips_of("y/b"))), out_of(*exactly, name="more")],
    }
