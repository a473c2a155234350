"""Certificates renew themselves. A short lifetime shows it; no clock is changed."""

import time

from harness import lab, probe, wait_for
from harness.cluster import PKI, each, pids, restarted

SERVERS = ("s1", "s2", "s3")
HOSTS = (*SERVERS, "a1")
LIFETIME = 150


def served():
    """The serial numbers of the certificates that the API servers, etcd, join servers and kubelets present."""
    show = "for port in {}; do openssl s_client -connect 127.0.0.1:$port </dev/null 2>/dev/null"
    show += " | openssl x509 -noout -serial; done"
    found = " ".join(
        [*each(SERVERS, show.format("6443 2379 9345 10250")).values(), *each(["a1"], show.format(10250)).values()]
    )
    assert len(found.split()) == 13
    return set(found.split())


def core(running):
    return {key: pid for key, pid in running.items() if key[1] in ("etcd", "apiserver")}


def test_renew_certs_does_it_now(cluster):
    before, running = served(), pids(*HOSTS)
    cluster.play("renew_certs")
    wait_for("new certificates", lambda: not served() & before, 90)
    assert restarted(core(running), core(pids(*HOSTS))) == set()


def test_leaves_renew_with_no_run_and_no_outage(cluster):
    cluster.play("site", keel_cert_lifetime=f"{LIFETIME}s")
    issued, before, running = time.monotonic(), served(), pids(*HOSTS)
    with probe.writing(cluster, "a1") as writes:
        wait_for(
            "the first leaves to be replaced and run out",
            lambda: time.monotonic() > issued + LIFETIME and not served() & before,
            2 * LIFETIME,
            interval=5,
        )
    assert writes.failed == []
    assert restarted(core(running), core(pids(*HOSTS))) == set()
    assert cluster.ready_nodes() == set(HOSTS)


def test_a_cluster_that_was_off_until_every_leaf_expired_comes_back(cluster):
    ends = f"cd {PKI}; for key in *.key; do openssl x509 -in ${{key%key}}crt -noout -enddate; done 2>/dev/null"
    dates = each(HOSTS, f"({ends}) | cut -d= -f2 | date -f - +%s")
    lab.off(*HOSTS)
    now = time.time()
    # The signing CAs have keys there too, and a node may have renewed just before the cut.
    assert sum(int(end) <= now + LIFETIME for text in dates.values() for end in text.split()) == 3 * 12 + 3
    wait_for("every leaf to expire", lambda: time.time() > now + LIFETIME + 1, 2 * LIFETIME)
    lab.on(*HOSTS)
    wait_for("the API", lambda: cluster.kubectl("get", "--raw", "/readyz") == "ok", 120)
    cluster.check_network("woken", ["s2"], client="a1")
