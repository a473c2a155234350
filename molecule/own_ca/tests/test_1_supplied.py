"""A cluster on an organisation's own intermediates."""

from harness import lab, leaks, trust
from harness.cluster import is_blank


def verifies_from_the_root(organisation):
    ask = "curl -sS --cacert /dev/stdin https://s1:6443/readyz"
    return lab.ssh("a1", ask, stdin=organisation.read("root.crt"), check=False).stdout == "ok"


def test_unfit_cas_are_refused_before_any_change(cluster, organisation):
    shared = organisation.intermediate("shared")
    output = cluster.refused("site", keel_server_ca=shared, keel_client_ca=shared)
    assert "one CA for two purposes" in output
    assert is_blank("s1")


def assert_a_constrained_ca_is_refused(cluster, organisation, playbook):
    output = cluster.refused(playbook, keel_server_ca=organisation.constrained())
    assert "keel_server_ca cannot issue valid certificates for apiserver, join, kubelet-serving" in output
    assert "the name constraints of CN=corp rule out" in output
    assert "kubernetes.default.svc" in output
    assert "Nothing was changed" in output


def test_no_cluster_is_founded_on_a_ca_that_cannot_issue_its_names(cluster, organisation):
    assert_a_constrained_ca_is_refused(cluster, organisation, "site")
    assert is_blank("s1")


def test_a_cluster_is_founded_on_them(cluster, organisation):
    given = organisation.variables(1, ",pathlen:0")
    output = cluster.play("site", "-vvv", "--diff", **given)
    leaks.check(output, leaks.secrets_of("s1", "a1") | {organisation.read("etcd-1.key").splitlines()[5]})
    assert verifies_from_the_root(organisation)
    cluster.check_network("web", ["s1"], client="a1")


def test_a_sibling_ca_cannot_issue_an_administrator(organisation):
    organisation.intermediate("sibling")

    def ask(issuer, url):
        usage = ("basicConstraints=CA:FALSE", "extendedKeyUsage=clientAuth")
        organisation.issue("guest", issuer, "/O=system:masters/CN=guest", *usage)
        pem = "".join(organisation.read(name) for name in ("guest.key", "guest.crt", f"{issuer}.crt"))
        command = "cat >/root/guest.pem; curl -s -o /dev/null -w %{http_code}"
        command += f" --insecure --cert /root/guest.pem {url}"
        return lab.ssh("a1", command, stdin=pem, check=False).stdout

    assert [ask(issuer, "https://s1:6443/api") for issuer in ("client-1", "sibling", "etcd-1")] == ["200", "401", "401"]
    assert [ask(issuer, "https://s1:2379/version") for issuer in ("etcd-1", "sibling", "client-1")] == [
        "200",
        "000",
        "000",
    ]


def test_no_rotation_begins_to_a_ca_that_cannot_issue_its_names(cluster, organisation):
    before = trust.fingerprints("s1", "a1")
    assert_a_constrained_ca_is_refused(cluster, organisation, "rotate_ca")
    assert trust.fingerprints("s1", "a1") == before


def test_without_a_cross_certificate_the_rotation_holds_for_old_pods(cluster, organisation):
    before, given = trust.fingerprints("s1", "a1"), organisation.variables(2)
    output = cluster.refused("rotate_ca", **given)
    assert "has path length 0" in output
    assert "the cluster pauses" in output
    assert "default/web-client" in output
    cluster.remove_pods()
    cluster.kubectl("-n", "kube-system", "delete", "pods", "--all")
    assert "is finished" in cluster.play("rotate_ca", **given)
    kept = {host: held & before[host] for host, held in trust.fingerprints("s1", "a1").items()}
    assert [each.partition("=")[0] for held in kept.values() for each in held] == ["server-ca", "server-ca"], "the root"
    assert verifies_from_the_root(organisation)
    cluster.check_network("again", ["s1"], client="a1")
