import pytest

from harness import lab, traffic, wait_for

# Each has a device on the host, and a machine in a namespace behind it.
_BEHIND = """
ip netns add {name}; ip link add {device} type veth peer name eth0 netns {name}; ip link set {device} up
ip -n {name} link set eth0 up; ip -n {name} link set lo up
ip -n {name} address add 172.{number}.0.2/24 dev eth0; ip -n {name} route add default via 172.{number}.0.1
systemd-run --collect -p NetworkNamespacePath=/run/netns/{name} python3 -m http.server --directory /srv 80
"""
SECOND_NETWORK = _BEHIND.format(name="second", device="eth1", number=30) + "ip address add 172.30.0.1/24 dev eth1"
DOCKER = (
    _BEHIND.format(name="guest", device="vethguest", number=17)
    + """
ip link add docker0 up type bridge; ip link set vethguest master docker0; ip address add 172.17.0.1/24 dev docker0
sysctl net.ipv4.ip_forward=1
iptables -t nat -A POSTROUTING -s 172.17.0.0/24 ! -o docker0 -j MASQUERADE
iptables -t nat -A PREROUTING -p tcp --dport 8088 -j DNAT --to-destination 172.17.0.2:80
"""
)


@pytest.fixture(scope="session")
def installed(cluster):
    """The host n1 is a neighbour. a1 has a second network and a guest as Docker's, and a2 is a router on purpose."""
    lab.up("n1")
    lab.ssh("a1", f"set -e\n{SECOND_NETWORK}\n{DOCKER}")
    lab.ssh("a2", f"set -e\n{SECOND_NETWORK}\nsysctl net.ipv4.ip_forward=1")
    cluster.play("site")
    traffic.serve("n1", [lab.addr("n1"), lab.addr("n1", ipv6=True)])
    return cluster


@pytest.fixture
def pods(installed):
    """Starts pods that answer, and removes them and every policy afterwards."""
    yield lambda *documents: traffic.start(installed, *documents)
    wait_for("the API", lambda: installed.kubectl("delete", "networkpolicies", "--all", "--all-namespaces") or True)
    installed.kubectl("delete", "pods", "--all")
    installed.kubectl("delete", "services", "--selector=!component")
