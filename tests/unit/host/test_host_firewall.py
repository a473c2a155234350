from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import host_firewall

ZONES = """\
block
  target: %%REJECT%%
  interfaces:
  rich rules:

internal (active)
  target: default
  interfaces: eth1
  sources: 10.42.0.0/16
  rich rules:
\trule family="ipv4" source address="192.0.2.9" drop
\trule priority="9345" port port="6443" protocol="tcp" accept

trusted (active)
  target: ACCEPT
  interfaces: keel0 vpn0
"""


def test_an_operators_ufw_rule_is_never_replaced_or_taken_for_ours():
    listing = host_firewall.ufw_listing(
        "Added user rules:\nufw deny 6443/tcp\nufw allow 22/tcp comment 'mine'\nufw allow 9345/tcp comment 'kubekeel'\n"
    )
    assert listing.ours == {("allow", "9345/tcp")}
    assert listing.theirs == {("allow", "6443/tcp"), ("allow", "22/tcp")}


def test_firewalld_gets_rules_in_each_zone_that_packets_can_come_through():
    listing = host_firewall.firewalld_listing(ZONES, "public")
    assert listing.zones == ("public", "internal")
    assert listing.ours == {
        ("internal", "rich-rule", 'rule priority="9345" port port="6443" protocol="tcp" accept'),
        ("trusted", "interface", "keel0"),
    }
    assert ("trusted", "source", "10.42.0.0/16") in listing.theirs
