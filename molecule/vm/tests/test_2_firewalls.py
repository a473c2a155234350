"""ufw and firewalld, turned on under a running node."""

import pytest

from harness import contracts, lab, wait_for

UFW = "ufw allow 22/tcp && ufw --force enable"


def is_open_to_strangers():
    ask = ("curl", "-sk", "-m", "20", "-o", "/dev/null", f"https://{lab.addr('v1')}:10250/")
    return lab.run(*ask, check=False).returncode == 0


def test_an_operator_who_says_no_is_given_the_rules(cluster):
    cluster.play("site", keel_open_firewall=False)
    assert is_open_to_strangers()
    lab.ssh("v1", UFW)
    output = " ".join(cluster.play("site", "--check", keel_open_firewall=False).split())
    assert f"ufw allow from {lab.addr('s1')} to any port 8472 proto udp" in output
    assert "kubekeel" not in lab.ssh("v1", "ufw show added").stdout


def test_the_adapter_keeps_its_contract_with_ufw(cluster):
    # With keel_open_firewall off, the sync service leaves the rules alone meanwhile.
    for case in (each for each in contracts.CASES if each.startswith("firewall_")):
        contracts.check("v1", case, firewall="ufw")


def test_ufw_and_the_reboot_playbook(cluster, works):
    cluster.play("site", keel_open_firewall=True)
    works("behind-ufw")
    boot = lab.ssh("v1", "cat /proc/sys/kernel/random/boot_id").stdout
    cluster.play("reboot", "--limit", "v1")
    assert lab.ssh("v1", "cat /proc/sys/kernel/random/boot_id").stdout != boot
    works("after-reboot")
    assert not is_open_to_strangers()


@pytest.mark.parametrize("reloaded", [False, True])
def test_firewalld_is_opened_unasked(works, reloaded):
    start = "ufw disable && systemctl enable --now firewalld"
    lab.ssh("v1", "firewall-cmd --reload && systemctl restart systemd-networkd" if reloaded else start, timeout=600)
    wait_for(
        "the rules", lambda: "keel0" in lab.ssh("v1", "firewall-cmd --zone=trusted --list-all").stdout, 400, interval=20
    )
    works(f"behind-firewalld-{int(reloaded)}")
    assert not is_open_to_strangers()


def test_removing_the_node_closes_the_ports(cluster):
    cluster.play("remove_node", keel_nodes="v1", keel_confirm=cluster.name)
    assert "8472" not in lab.ssh("v1", "firewall-cmd --permanent --list-rich-rules").stdout
