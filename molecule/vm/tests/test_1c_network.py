"""The virtual machine has the kernel's WireGuard, and the server's container has wireguard-go."""

from harness import lab, traffic, wait_for
from harness.traffic import pod


def test_both_kinds_of_wireguard_carry_the_pods_traffic_and_policies_hold(cluster):
    kinds = [lab.ssh(host, "ip -details link show keel.wg").stdout.splitlines()[2].split()[0] for host in ("v1", "s1")]
    assert kinds == ["wireguard", "tun"]
    guest, outside = traffic.start(
        cluster, pod("guest", "v1", labels={"is": "guest"}), pod("outside", "s1"), seconds=600
    )

    def reaches():
        probes = [(*traffic.addresses(outside), *traffic.addresses(guest), each, 80) for each in ("TCP", "UDP", "SCTP")]
        return {each[2] for each in traffic.answered({"s1": probes}, seconds=8)}

    with traffic.capture() as seen:
        wait_for("the guest's pod", lambda: reaches() == {"TCP", "UDP", "SCTP"}, 180)
    assert (seen.payload, vars(seen)["8473"] > 0) == (0, True)
    only_udp = [{"ports": [{"protocol": "UDP"}]}]
    cluster.apply(traffic.policy("guest", pods={"matchLabels": {"is": "guest"}}, ingress=only_udp))
    wait_for("the policy", lambda: reaches() == {"UDP"}, 180)
    cluster.kubectl("delete", "networkpolicy", "guest")
    cluster.kubectl("delete", "pods", "guest", "outside", "--force", "--wait=false")
