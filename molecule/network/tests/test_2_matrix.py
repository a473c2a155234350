"""Every pod tries every other, directly and through a Service, and the result is held against the reference."""

import itertools
import random

import cases
import pytest
import random_policies
import reference_policy

from harness import lab, traffic, wait_for
from harness.traffic import PORTS, addresses

NODES, SPACES = ("s1", "a1", "a2"), ("x", "y", "z")
SERVED = list(itertools.product(random_policies.PROTOCOLS, PORTS))
CASES = list(cases.by_name(lambda _name: [], []))


class Matrix:
    def __init__(self, cluster):
        self.cluster, rng = cluster, random.Random(1)
        self.outside = [lab.addr("n1"), lab.addr("n1", ipv6=True)]
        spaces = [random_policies.namespace(rng, name) for name in SPACES]
        for each in spaces:
            each["metadata"]["labels"]["ns"] = each["metadata"]["name"]
        cluster.apply(*spaces)
        places = list(enumerate(itertools.product(SPACES, "abc")))
        self.pods = traffic.start(cluster, *(self._pod(rng, number, *place) for number, place in places))
        cluster.apply(*(self._service(*place) for _, place in places))
        listed = cluster.get("services", "-A")["items"]
        self.services = {self._name(each): each["spec"]["clusterIPs"] for each in listed}

    @staticmethod
    def _name(document):
        return f"{document['metadata']['namespace']}/{document['metadata']['name']}"

    @staticmethod
    def _pod(rng, number, space, name):
        """Each namespace has two pods on one node, and one on another."""
        named = {**random_policies.NAMED_PORTS, "varying": ("TCP", PORTS[number % 2])}
        ports = [{"name": key, "protocol": protocol, "containerPort": port} for key, (protocol, port) in named.items()]
        labels = {
            "pod": name,
            **random_policies.labels(rng, random_policies.POD_LABELS),
            **({"odd": "yes"} if number % 2 else {}),
        }
        return traffic.pod(name, NODES[(number // 3 + (name == "c")) % 3], space, labels, ports)

    @staticmethod
    def _service(space, name):
        """Its ports differ from the pod's, which are those that a policy names."""
        ports = [
            {"name": f"{kind.lower()}{port}", "protocol": kind, "port": 8000 + port, "targetPort": port}
            for kind, port in SERVED
        ]
        spec = {"selector": {"pod": name}, "ports": ports, "ipFamilyPolicy": "RequireDualStack"}
        return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "namespace": space}, "spec": spec}

    def ips_of(self, name):
        return next(addresses(each) for each in self.pods if self._name(each) == name)

    def _probes(self):
        """Yields the host, the probe, and the connection that a policy judges."""
        for source, family, (protocol, port) in itertools.product(self.pods, (0, 1), SERVED):
            node, own = source["spec"]["nodeName"], addresses(source)[family]
            yield node, (direct := (own, self.outside[family], protocol, port)), direct
            for target in self.pods:
                yield node, (direct := (own, addresses(target)[family], protocol, port)), direct
                yield node, (own, self.services[self._name(target)][family], protocol, 8000 + port), direct

    def agrees(self):
        """Returns how many connections are allowed, and how many were tried."""
        spaces, pods, policies = (self.cluster.get(kind, "-A")["items"] for kind in ("namespaces", "pods", "netpol"))
        probes = list(self._probes())
        wanted = {probe for _, probe, judged in probes if reference_policy.allows(spaces, pods, policies, *judged)}

        def same():
            found = traffic.answered(
                {node: [probe for host, probe, _ in probes if host == node] for node in NODES}, 1.5
            )
            wrong = {"leak": sorted(found - wanted), "are cut": sorted(wanted - found)}
            assert found == wanted, "; ".join(f"{len(each)} {how}: {each[:6]}" for how, each in wrong.items())
            return True

        wait_for("the matrix to agree with the reference", same, 20, interval=0)
        return len(wanted), len(probes)

    def under(self, policies):
        self.cluster.kubectl("delete", "networkpolicies", "--all", "--all-namespaces")
        if policies:
            self.cluster.apply(*policies)
        return self.agrees()


@pytest.fixture(scope="module")
def matrix(installed):
    yield Matrix(installed)
    installed.kubectl("delete", "namespaces", *SPACES)


@pytest.mark.parametrize("case", CASES)
def test_a_case(matrix, case):
    allowed, tried = matrix.under(cases.by_name(matrix.ips_of, matrix.outside)[case])
    assert (allowed == tried) == (case in cases.ALLOWING_ALL)


@pytest.mark.parametrize("seed", range(8))
def test_random_policies(matrix, seed):
    rng, known = random.Random(seed), [*random_policies.addresses_of(matrix.pods), *matrix.outside]
    allowed, tried = matrix.under([random_policies.policy(rng, SPACES, known) for _ in range(8)])
    assert 0 < allowed < tried


def test_the_rules_follow_the_labels_of_pods_and_namespaces(matrix):
    late = {"matchLabels": {"late": "yes"}}
    counts = [matrix.under([cases.into({"namespaceSelector": late}, {"podSelector": late})])[0]]
    for change in ("namespace y late=yes", "-n x pod b late=yes", "namespace y late-"):
        matrix.cluster.kubectl("label", *change.split())
        counts.append(matrix.agrees()[0])
    assert counts[0] < counts[3] < counts[1] < counts[2]


def test_explain_names_the_policy(matrix):
    matrix.under([cases.into({"namespaceSelector": cases.spaces("y")}, ports=[{"port": "serve-80-tcp"}])])

    def explain(words):
        done = lab.ssh("s1", f"kubekeel policy explain {words}", check=False)
        return done.returncode, done.stdout + done.stderr

    for words, status, said in (
        ("y/b x/a 80", 0, "allowed by x/in (ingress rule 1)"),
        (f"{matrix.ips_of('y/b')[1]} x/a serve-80-tcp", 0, "Egress from y/b: no policy selects it"),
        ("y/b x/a 80/udp", 1, "denied, since it is selected by x/in"),
        ("node:s1 x/a 81", 0, "a node always reaches its own pods"),
        ("node:a2 x/a 81", 1, "DENIED"),
        (f"y/b {matrix.services['x/a'][0]} 80", 2, "is a Service's address"),
        ("y/none x/a 80", 2, "Give NAMESPACE/POD"),
        ("y/b x/a 70000", 2, "is no port of x/a"),
    ):
        found = explain(words)
        assert found[0] == status and said in found[1], found
