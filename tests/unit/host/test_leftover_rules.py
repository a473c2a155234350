from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import leftover_rules

SAVED = """*filter
:INPUT ACCEPT [0:0]
:DOCKER - [0:0]
:KUBE-FIREWALL - [0:0]
-A INPUT -m comment --comment "a -j DOCKER" -j KUBE-FIREWALL
-A INPUT -j DOCKER
-A KUBE-FIREWALL -j DROP
COMMIT
*nat
:CNI-FORWARD - [0:0]
COMMIT
"""


def test_only_kubernetes_chains_and_the_jumps_to_them_go():
    assert leftover_rules.removal(SAVED).splitlines() == [
        "*filter",
        '-D INPUT -m comment --comment "a -j DOCKER" -j KUBE-FIREWALL',
        "-F KUBE-FIREWALL",
        "-X KUBE-FIREWALL",
        "COMMIT",
    ]
