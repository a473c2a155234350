"""A plain evaluator of networking.k8s.io/v1 NetworkPolicy, against which the engine is judged.

It follows the API's documentation, reads the API's raw documents and shares no code with the engine, so that the two
are unlikely to share a mistake. It is slow on purpose: every question is answered from the documents alone.

Where the API leaves the answer open, a pod always reaches itself, and a pod that uses the host's network or has
finished is neither a subject nor a peer. The API also lets a node reach its own pods, which is not modelled here:
an address that belongs to no pod is an outside host.
"""

import copy
import functools
import ipaddress

# Parsing would take most of the time, and its result depends on nothing but the text.
_address, _network = functools.cache(ipaddress.ip_address), functools.cache(ipaddress.ip_network)


def allows(namespaces, pods, policies, source_ip, target_ip, protocol, port):
    """Say whether a new connection passes, for which both the source's egress and the target's ingress must agree."""
    source, target = _pod_at(pods, source_ip), _pod_at(pods, target_ip)
    if source is not None and source is target:
        return True

    def passes(subject, policy_type, peers_key, peer, peer_ip):
        isolating = [policy for policy in policies if subject is not None and _isolates(policy, subject, policy_type)]
        if not isolating:
            return True
        for policy in isolating:
            for rule in policy["spec"].get(policy_type.lower()) or []:
                peers, ports = rule.get(peers_key), rule.get("ports")
                # A list that is empty or missing restricts nothing.
                if peers and not any(_peer_matches(entry, policy, namespaces, peer, peer_ip) for entry in peers):
                    continue
                if ports and not any(_port_matches(entry, target, protocol, port) for entry in ports):
                    continue
                return True
        return False

    return passes(source, "Egress", "to", target, target_ip) and passes(target, "Ingress", "from", source, source_ip)


def with_defaults(policy):
    """Return a copy with the policy types and port protocols that the API server fills in."""
    policy = copy.deepcopy(policy)
    spec = policy["spec"]
    spec["policyTypes"] = _policy_types(spec)
    for rule in (spec.get("ingress") or []) + (spec.get("egress") or []):
        for entry in rule.get("ports") or []:
            entry["protocol"] = _protocol(entry)
    return policy


def _policy_types(spec):
    """An empty list of egress rules does not make an egress policy: only policyTypes can say that."""
    return spec.get("policyTypes") or (["Ingress", "Egress"] if spec.get("egress") else ["Ingress"])


def _protocol(entry):
    return entry.get("protocol") or "TCP"


def _pod_at(pods, address):
    wanted = _address(address)
    for pod in pods:
        status = pod.get("status") or {}
        if pod["spec"].get("hostNetwork") or status.get("phase") in ("Succeeded", "Failed"):
            continue
        if any(_address(entry["ip"]) == wanted for entry in status.get("podIPs") or []):
            return pod
    return None


def _isolates(policy, pod, policy_type):
    return (
        policy["metadata"]["namespace"] == pod["metadata"]["namespace"]
        and policy_type in _policy_types(policy["spec"])
        and _selects(policy["spec"].get("podSelector") or {}, pod)
    )


def _selects(selector, document):
    labels = document["metadata"].get("labels") or {}
    if any(labels.get(key) != value for key, value in (selector.get("matchLabels") or {}).items()):
        return False
    return all(_holds(expression, labels) for expression in selector.get("matchExpressions") or [])


def _holds(expression, labels):
    key, values = expression["key"], expression.get("values") or []
    return {
        "In": key in labels and labels[key] in values,
        "NotIn": key not in labels or labels[key] not in values,
        "Exists": key in labels,
        "DoesNotExist": key not in labels,
    }[expression["operator"]]


def _peer_matches(entry, policy, namespaces, pod, address):
    block = entry.get("ipBlock")
    if block is not None:
        return _within(address, block["cidr"]) and not any(_within(address, cidr) for cidr in block.get("except") or [])
    if pod is None:
        return False
    # A missing namespace selector means the policy's own namespace, whereas an empty one means every namespace.
    name, namespace_selector = pod["metadata"]["namespace"], entry.get("namespaceSelector")
    if namespace_selector is None:
        in_namespace = name == policy["metadata"]["namespace"]
    else:
        in_namespace = any(
            namespace["metadata"]["name"] == name and _selects(namespace_selector, namespace)
            for namespace in namespaces
        )
    return in_namespace and _selects(entry.get("podSelector") or {}, pod)


def _within(address, cidr):
    """An address is never within a network of the other family."""
    return _address(address) in _network(cidr, strict=False)


def _port_matches(entry, target, protocol, port):
    if _protocol(entry) != protocol:
        return False
    wanted = entry.get("port")
    if wanted is None:
        return True
    if isinstance(wanted, int):
        return wanted <= port <= (entry.get("endPort") or wanted)
    # A name means what the pod that takes the connection says it means, so it means nothing on an outside host.
    return target is not None and any(
        declared.get("name") == wanted and _protocol(declared) == protocol and declared["containerPort"] == port
        for container in _lasting_containers(target)
        for declared in container.get("ports") or []
    )


def _lasting_containers(pod):
    """An init container serves for the pod's whole life only if it is a sidecar."""
    sidecars = [each for each in pod["spec"].get("initContainers") or [] if each.get("restartPolicy") == "Always"]
    return pod["spec"]["containers"] + sidecars
