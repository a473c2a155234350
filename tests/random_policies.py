"""Seeded generators of namespaces, pods and NetworkPolicies that an API server accepts.

Every choice comes from the `random.Random` that is passed in, so a seed repeats a failure. The vocabularies are small
so that selectors often match and often miss.
"""

import ipaddress

POD_LABELS = {"app": ("web", "db", "cache"), "tier": ("front", "")}
NAMESPACE_LABELS = {"team": ("red", "blue"), "stage": ("test", "live")}
NAME_LABEL = "kubernetes.io/metadata.name"

PROTOCOLS = ("TCP", "UDP", "SCTP")
PORTS = (80, 81)
PORT_RANGES = ((79, 80), (80, 80), (80, 81), (81, 82), (82, 90), (1, 79), (1, 65535))
NAMED_PORTS = {f"serve-{port}-{protocol.lower()}": (protocol, port) for port in PORTS for protocol in PROTOCOLS}
# This name stands for different numbers on different pods, which shows on which pod an engine resolves it.
VARYING_PORT_NAME = "varying"

NAMESPACE_NAMES = ("x", "y", "z")
NODES = ("n1", "n2", "n3")
FAMILIES = ((4,), (6,), (4, 6), (6, 4))
OUTSIDE = ("192.0.2.7", "192.0.2.130", "2001:db8::7", "2001:db8:1::82")
PREFIX_LENGTHS = {4: (0, 8, 16, 24, 25, 30, 31, 32), 6: (0, 16, 32, 48, 64, 126, 127, 128)}


def labels(rng, vocabulary):
    return {key: rng.choice(values) for key, values in vocabulary.items() if rng.random() < 0.75}


def namespace(rng, name):
    return {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": name, "labels": {NAME_LABEL: name, **labels(rng, NAMESPACE_LABELS)}},
    }


def pod_addresses(node, number, families):
    """Each node has a network of its own, so that an ipBlock can take in one node's pods and leave out another's."""
    subnet = NODES.index(node) + 1
    return [f"10.42.{subnet}.{number}" if family == 4 else f"fd00:42:0:{subnet}::{number:x}" for family in families]


def pod(rng, namespace_names, number, families=(4,)):
    """Make a pod as the API shows it. The number, from 1 to 254, gives it a name and addresses of its own."""
    node = rng.choice(NODES)
    spec = {"nodeName": node, **_containers(rng)}
    addresses = pod_addresses(node, number, families)
    phase = rng.choices(("Running", "Pending", "Succeeded", "Failed"), (16, 2, 1, 1))[0]
    if rng.random() < 0.07:
        spec["hostNetwork"] = True
        host = NODES.index(node) + 1
        addresses = [f"198.51.100.{host}" if family == 4 else f"2001:db8:2::{host}" for family in families]
    status = {"phase": phase, "podIP": addresses[0], "podIPs": [{"ip": address} for address in addresses]}
    if phase == "Pending" and rng.random() < 0.5:
        status = {"phase": phase}
        del spec["nodeName"]
    metadata = {
        "name": f"pod-{number}",
        "namespace": rng.choice(namespace_names),
        "uid": f"{rng.getrandbits(32):08x}-0000-4000-8000-{number:012x}",
    }
    if chosen := labels(rng, POD_LABELS):
        metadata["labels"] = chosen
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}


def addresses_of(pods):
    return [entry["ip"] for each in pods for entry in each["status"].get("podIPs", [])]


def policy(rng, namespace_names, addresses, name=None):
    """Make a policy as a user writes it, which may leave out policyTypes and protocols.

    Its ipBlocks and their exceptions are networks around the given addresses. Without addresses it has no ipBlock.
    """
    spec = {"podSelector": {} if rng.random() < 0.35 else selector(rng, POD_LABELS)}
    for section, peers_key in (("ingress", "from"), ("egress", "to")):
        if rng.random() < 0.75:
            count = rng.choice((0, 1, 1, 1, 2, 2, 3))
            spec[section] = [_rule(rng, peers_key, namespace_names, addresses) for _ in range(count)]
    # The types are drawn apart from the sections, because rules of a type that is not listed must have no effect.
    if types := rng.choice(((), ("Ingress",), ("Egress",), ("Ingress", "Egress"))):
        spec["policyTypes"] = list(types)
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": name or f"policy-{rng.getrandbits(32):08x}", "namespace": rng.choice(namespace_names)},
        "spec": spec,
    }


def cluster(rng, pod_count=6, policy_count=4, families=None):
    """Return the lists of namespaces, pods and policies of one cluster."""
    families = families or rng.choice(FAMILIES)
    names = NAMESPACE_NAMES[: rng.randint(2, 3)]
    pods = [pod(rng, names, number + 1, families) for number in range(pod_count)]
    addresses = addresses_of(pods) + list(OUTSIDE)
    policies = [policy(rng, names, addresses) for _ in range(policy_count)]
    return [namespace(rng, name) for name in names], pods, policies


def selector(rng, vocabulary):
    made = {}
    for _ in range(rng.choice((0, 1, 1, 1, 1, 2))):
        key = rng.choice(list(vocabulary))
        values = vocabulary[key]
        if rng.random() < 0.4:
            made.setdefault("matchLabels", {})[key] = rng.choice(values)
            continue
        expression = {"key": key, "operator": rng.choice(("In", "NotIn", "Exists", "DoesNotExist"))}
        if expression["operator"] in ("In", "NotIn"):
            expression["values"] = rng.sample(values, rng.randint(1, min(2, len(values))))
        made.setdefault("matchExpressions", []).append(expression)
    return made


def _containers(rng):
    declared = [(name, *meaning) for name, meaning in NAMED_PORTS.items() if rng.random() < 0.7]
    declared.append((VARYING_PORT_NAME, rng.choice(("TCP", "TCP", "UDP")), rng.choice(PORTS)))
    ports = {"main": [], "second": [], "sidecar": [], "setup": []}
    for name, protocol, number in declared:
        holder = rng.choices(list(ports), (4, 1, 2, 1))[0]
        ports[holder].append({"name": name, "protocol": protocol, "containerPort": number})
    main, second, sidecar, setup = (
        {"name": name, "image": "registry.invalid/server", **({"ports": held} if held else {})}
        for name, held in ports.items()
    )
    return {"containers": [main, second], "initContainers": [setup, {**sidecar, "restartPolicy": "Always"}]}


def _rule(rng, peers_key, namespace_names, addresses):
    rule = {}
    if rng.random() < 0.85:
        rule[peers_key] = [_peer(rng, namespace_names, addresses) for _ in range(rng.choice((0, 1, 1, 1, 2, 2, 3)))]
    if rng.random() < 0.8:
        rule["ports"] = [_port(rng) for _ in range(rng.choice((0, 1, 1, 1, 2, 2, 2, 3, 4)))]
    return rule


def _peer(rng, namespace_names, addresses):
    if addresses and rng.random() < 0.3:
        return {"ipBlock": _block(rng, addresses)}
    vocabularies = {
        "podSelector": POD_LABELS,
        "namespaceSelector": {**NAMESPACE_LABELS, NAME_LABEL: tuple(namespace_names)},
    }
    keys = rng.choice((["podSelector"], ["namespaceSelector"], ["podSelector", "namespaceSelector"]))
    return {key: selector(rng, vocabularies[key]) for key in keys}


def _block(rng, addresses):
    network = _network_around(rng, ipaddress.ip_address(rng.choice(addresses)), longer_than=-1)
    block = {"cidr": str(network)}
    # The API server takes an exception only if it is a strict subset of the block.
    if network.num_addresses > 1 and rng.random() < 0.6:
        inside = [address for address in map(ipaddress.ip_address, addresses) if address in network]
        holes = {str(_network_around(rng, rng.choice(inside), network.prefixlen)) for _ in range(rng.randint(1, 3))}
        block["except"] = sorted(holes)
    return block


def _network_around(rng, address, longer_than):
    length = rng.choice([length for length in PREFIX_LENGTHS[address.version] if length > longer_than])
    return ipaddress.ip_network((address, length), strict=False)


def _port(rng):
    protocol = rng.choice(PROTOCOLS)
    kind = rng.choices(("every", "number", "range", "name", "varying"), (1, 3, 2, 2, 2))[0]
    entry = {}
    if kind == "number":
        entry["port"] = rng.choice(PORTS)
    elif kind == "range":
        entry["port"], entry["endPort"] = rng.choice(PORT_RANGES)
    elif kind == "name":
        entry["port"] = rng.choice(list(NAMED_PORTS))
        # A name is sometimes paired with another protocol than its own, and must then match nothing.
        if rng.random() < 0.8:
            protocol = NAMED_PORTS[entry["port"]][0]
    elif kind == "varying":
        entry["port"], protocol = VARYING_PORT_NAME, rng.choice(("TCP", "TCP", "UDP"))
    if protocol != "TCP" or rng.random() < 0.5:
        entry["protocol"] = protocol
    return entry
