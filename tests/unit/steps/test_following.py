"""Agents follow the cluster's package."""

import hashlib
import io
import pickle
import zipfile
from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats, layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import protocol
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.following import Following
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import unit_links
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import node_package, programs, revisions
from ansible_collections.kubekeel.cluster.plugins.module_utils._node import standby_client
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps import fetching
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.cluster.join_requests import JoinRequests
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.following import follower, trial_unit
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import node_status
from builders import REPOSITORY
from fakes.systemd import CRASHING_PACKAGE, IDLE_PACKAGE

# Long enough for an agent to ask, and for a trial that ends early.
TURN = 100


class Package:
    def __init__(self, source):
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(zipfile.ZipInfo("__main__.py"), source)
        self.content = stream.getvalue()
        self.digest = hashlib.sha256(self.content).hexdigest()
        self.path = node_package.path_of(self.digest)

    def prepare(self, machine, **arguments):
        machine.disk.put("/tmp/upload", self.content)
        machine.disk.set_modified("/tmp/upload", machine.world.now)
        uploads = {self.path: {"source": "/tmp/upload", "sha256": self.digest}}
        machine.module("prepare", shipment={"package": self.path, "uploads": uploads}, **arguments)

    def give(self, cluster, *names):
        """A playbook gives it to those hosts. It suits servers, whatever it does to agents."""
        for name in names:
            self.prepare(cluster[name], roles=[])
            cluster[name].module("join", package=self.path)


NEW, NEWER, CRASHING, IDLE = map(Package, ("'new'", "'newer'", CRASHING_PACKAGE, IDLE_PACKAGE))


def runs(cluster, name="a1"):
    """Returns the package that the node runs, once it is at rest and all of its services are up."""
    machine, node_state = cluster[name], cluster.state(name)
    package = node_state.config.package
    assert package in machine.service(units.SYNC).text
    assert machine.disk.link_target(layout.COMMAND) == package
    assert package in programs.whole(machine.disk)
    assert not revisions.is_unverified(machine.host)
    assert not unit_links.is_enabled(machine.host, trial_unit.NAME)
    assert not trial_unit.is_active(machine.host)
    assert all(map(machine.service, units.names(node_state.node, node_state.trust.settings)))
    return package


def notices(cluster):
    return "\n".join(cluster["s1"].module("cluster_info").values["notices"])


def count_downloads(monkeypatch):
    downloads, package = [], JoinRequests.package
    monkeypatch.setattr(JoinRequests, "package", lambda self: downloads.append(1) or package(self))
    return downloads


def test_an_agent_follows_once_most_servers_have_moved(cluster):
    first, kubelet = runs(cluster), cluster["a1"].service(units.KUBELET)
    NEW.give(cluster, "s1")
    cluster.settle(TURN)
    assert runs(cluster) == first
    assert "Another package than the cluster's runs on s1." in notices(cluster)
    NEW.give(cluster, "s2")
    cluster["s3"].power_off()
    cluster.settle(TURN)
    assert runs(cluster) == NEW.path
    assert node_package.as_shipped(cluster["a1"].disk, NEW.path) == NEW.content
    assert cluster["a1"].service(units.KUBELET) is kubelet
    assert "Another package than the cluster's runs on s3." in notices(cluster)
    assert cluster["a1"].module("join", package=NEW.path).changes == ()


def test_what_a_playbook_has_given_stays_until_the_clusters_package_changes(single):
    NEWER.give(single, "a1")
    single.settle(2 * TURN)
    assert runs(single) == NEWER.path
    assert "Another package than the cluster's runs on a1." in notices(single)
    NEW.give(single, "s1")
    single.settle(TURN)
    assert runs(single) == NEW.path
    assert "package" not in notices(single)


def test_an_agent_follows_back_to_an_earlier_package(single):
    for package in (NEW, NEWER, NEW):
        package.give(single, "s1")
        single.settle(TURN)
        assert runs(single) == package.path


def test_the_package_from_before_a_restore_is_not_the_clusters(single):
    with fetching.cluster(single["s1"].host) as (_, store, view):
        assert store.package(view) == node_package.digest_of(single["s1"].disk, runs(single, "s1")) != ""
        assert store.package(replace(view, record=replace(view.record, epoch=view.record.epoch + 1))) == ""


@pytest.mark.parametrize(("package", "cause"), [(CRASHING, "does not stay up"), (IDLE, "has not followed the cluster")])
def test_an_agent_goes_back_and_says_why(single, package, cause):
    first, kubelet = runs(single), single["a1"].service(units.KUBELET)
    package.give(single, "s1")
    single.settle(3 * TURN)
    assert (runs(single), single["a1"].service(units.KUBELET)) == (first, kubelet)
    assert "The cluster's package failed on a1," in notices(single)
    lines, works = node_status.report(single["a1"].host)
    assert works
    assert cause in "\n".join(lines)
    NEW.give(single, "s1")
    single.settle(TURN)
    assert runs(single) == NEW.path
    assert "package" not in notices(single)


def test_a_package_that_takes_a_service_down_is_undone_with_its_units(single):
    machine, first = single["a1"], runs(single)
    NEW.give(single, "s1")
    while not revisions.is_unverified(machine.host):
        single.world.sleep(1)
    revisions.switch(machine.host, {**revisions.read(machine.host), "units/kubekeel-novel.service": "[Service]"})
    machine.disk.symlink(f"{layout.UNITS}/kubekeel-novel.service", layout.current("units/kubekeel-novel.service"))
    machine.systemd.act("start", ["kubekeel-novel.service"])
    machine.systemd.act("stop", [units.service(units.SYNC), units.service(units.PROXY)])
    single.settle(3 * TURN)
    assert runs(single) == first
    assert not machine.service("novel")
    assert not machine.disk.link_target(f"{layout.UNITS}/kubekeel-novel.service")


def test_a_package_must_leave_the_other_services_healthy(single):
    machine, first = single["a1"], runs(single)
    NEW.give(single, "s1")
    while not revisions.is_unverified(machine.host):
        single.world.sleep(1)
    machine.systemd.act("stop", [units.service(units.PROXY)])
    single.settle(3 * TURN)
    assert runs(single) == first
    assert "kubekeel-proxy.service was not healthy" in node_package.note(machine.disk).problem


@pytest.mark.parametrize("package", [NEW, CRASHING])
def test_a_service_that_an_operator_has_stopped_stays_stopped(single, package):
    single["a1"].systemd.act("stop", [units.service(units.KUBELET)])
    package.give(single, "s1")
    single.settle(TURN)
    assert (single.state("a1").config.package == package.path) == (package is NEW)
    assert node_package.note(single["a1"].disk).failed == ("" if package is NEW else package.digest)
    assert not single["a1"].service(units.KUBELET)


def test_a_failed_package_is_tried_ever_less_often(single, monkeypatch):
    downloads = count_downloads(monkeypatch)
    CRASHING.give(single, "s1")
    for seconds, tries in ((0, 1), (400, 1), (200, 2), (2000, 2), (400, 3)):
        single.world.now += seconds
        single.settle(TURN if seconds == 0 else 70)
        assert len(downloads) == tries


def test_a_package_that_does_not_compile_is_never_run(single, monkeypatch):
    first, sync, package = runs(single), single["a1"].service(units.SYNC), Package("not Python at all")
    monkeypatch.setattr(JoinRequests, "package_digest", lambda _self: package.digest)
    monkeypatch.setattr(JoinRequests, "package", lambda _self: package.content)
    single.settle(TURN)
    assert (runs(single), single["a1"].service(units.SYNC)) == (first, sync)
    with fetching.cluster(single["s1"].host) as (_, store, _view):
        assert store.confirmations()["a1"].failed_package == package.digest


def test_bytes_with_another_digest_are_not_installed(single, monkeypatch):
    first = runs(single)
    monkeypatch.setattr(JoinRequests, "package", lambda _self: NEWER.content)
    NEW.give(single, "s1")
    single.settle(TURN)
    assert [str(path) for path in single["a1"].disk.glob(layout.PACKAGES, "*")] == [first] == [runs(single)]


def test_a_server_that_cannot_prove_the_ca_gives_no_package(single):
    first = runs(single)
    NEW.give(single, "s1")
    single["s1"].disk.put(layout.current("pki/join.crt"), single["s1"].file("pki/admin.crt"))
    single.world.changed()
    with pytest.raises(KeelError, match="cannot prove this cluster's CA"):
        follower.at_once(single["a1"].host, first)
    assert not single["a1"].disk.exists(NEW.path)


def test_the_root_above_the_clusters_ca_proves_no_package(single):
    machine, trust = single["a1"], single.state("a1").trust
    NEW.give(single, "s1")
    # To this agent, the servers now have their certificates from the root, as a sibling CA's holder could.
    below = replace(trust.signer("client"), chain=trust.signer("server").public)
    record = formats.dumps(replace(trust, keys={**trust.keys, "server": (below,)}))
    revisions.switch(machine.host, {**revisions.read(machine.host), "trust.json": record})
    assert fetching.fetch(machine.host, single.state("a1")).source == "join_server"
    with pytest.raises(KeelError, match="cannot prove this cluster's CA"):
        follower.at_once(machine.host, "")


def answer_in_a_later_format(monkeypatch, reader):
    """Until it runs NEW, that machine finds every answer too new."""
    ask = reader.host.network.ask_join_server

    def asked(url, route, *rest):
        is_old = reader.disk.link_target(layout.COMMAND) != NEW.path and NEW.path not in reader.file("node-config.json")
        status, data = ask(url, route, *rest)
        is_json = route not in (protocol.CA, protocol.PACKAGE, protocol.PACKAGE_DIGEST)
        return status, b'{"format": 99}' if is_old and is_json else data

    monkeypatch.setattr(reader.host.network, "ask_join_server", asked)


def test_an_agent_that_cannot_read_the_servers_answers_still_follows(single, monkeypatch):
    answer_in_a_later_format(monkeypatch, single["a1"])
    NEW.give(single, "s1")
    single.settle(TURN)
    assert runs(single) == NEW.path
    assert "package" not in notices(single)


def strike(cluster, fault, writes):
    """Returns a list that holds something once the fault has struck, after that many of a1's own writes."""
    machine, left, struck = cluster["a1"], iter(range(writes)), []

    def after_write(_kind):
        process = cluster.world.process
        if process and process.machine is machine and not struck and next(left, None) is None:
            struck.append(fault)
            process.dead = True
            if fault == "power cut":
                machine.power_off()

    cluster.world.after_write = after_write
    return struck


@pytest.mark.parametrize("fault", ["kill", "power cut"])
@pytest.mark.parametrize("package", [NEW, CRASHING], ids=["good", "broken"])
def test_a_trial_ends_well_wherever_it_is_interrupted(single, package, fault):
    expected = package.path if package is NEW else runs(single)
    single["a1"].power_off()
    package.give(single, "s1")
    single["a1"].power_on()
    single.world.finish_background()
    saved = pickle.dumps(single)
    for writes in range(0, 1000, 7):
        cluster = pickle.loads(saved)
        struck = strike(cluster, fault, writes)
        cluster.settle(30)
        if not struck:
            break
        if not cluster["a1"].is_on:
            cluster["a1"].power_on()
        cluster.settle(70)
        assert runs(cluster) == expected, writes
    assert 50 < writes < 990


@pytest.mark.parametrize("package", [NEW, NEWER])
def test_a_playbook_may_overtake_a_trial(single, package):
    NEW.give(single, "s1")
    while not revisions.is_unverified(single["a1"].host):
        single.world.sleep(1)
    package.give(single, "a1")
    single.settle(2 * TURN)
    assert runs(single) == package.path
    assert not node_package.note(single["a1"].disk).failed


def test_a_reset_ends_a_trial(single):
    NEW.give(single, "s1")
    while not revisions.is_unverified(single["a1"].host):
        single.world.sleep(1)
    single["a1"].module("reset", confirm="prod")
    single.settle(TURN)
    assert single["a1"].disk.glob(layout.UNITS, "**/kubekeel-*") == []
    assert not single["a1"].disk.exists(layout.DATA)


def test_old_packages_do_not_pile_up(single):
    packages = [Package(repr(number)) for number in range(5)]
    for package in packages:
        package.give(single, "s1")
        single.settle(TURN)
    single.world.now += 3600
    single.settle(TURN)
    for name in ("s1", "a1"):
        assert set(map(str, single[name].disk.glob(layout.PACKAGES, "*"))) == {each.path for each in packages[-3:]}


def test_status_names_an_agent_that_tells_no_package(single):
    single["a1"].systemd.act("stop", [units.service(units.SYNC)])
    with fetching.cluster(single["s1"].host) as (_, store, _view):
        store.confirm("a1", replace(store.confirmations()["a1"], package=""))
    assert "Too old to follow the cluster's package: a1." in notices(single)
    assert single["s1"].module("cluster_info").values["healthy"]


def test_the_command_does_not_wait_and_tells_the_outcome(single):
    host = single["a1"].host
    NEWER.give(single, "a1")
    CRASHING.give(single, "s1")
    single.settle(TURN)
    with pytest.raises(KeelError, match=r"back on its own.*does not stay up"):
        follower.at_once(host, NEWER.path)
    NEW.give(single, "s1")
    single.settle(TURN)
    NEWER.give(single, "a1")
    single.settle(TURN)
    assert follower.at_once(host, NEWER.path) == NEW.path
    with pytest.raises(KeelError, match="A server gets its package from a playbook"):
        follower.at_once(single["s1"].host, NEW.path)


def standby_host(cluster):
    machine = cluster.add("a2", "agent")
    NEWER.prepare(machine, roles=["agent"], standby=True, settings={"kubernetes_version": "1.33.4"})
    token = cluster["s1"].module("credentials", join_token=True).values["join_token"]
    machine.disk.put(layout.JOIN_FILE, f"url: {cluster['s1'].ip}\ntoken: {token}\n")
    return machine


def test_an_image_that_cannot_read_the_servers_answers_joins_with_the_clusters_package(single, monkeypatch):
    NEW.give(single, "s1")
    machine = standby_host(single)
    answer_in_a_later_format(monkeypatch, machine)
    standby_client.main(machine.host, NEWER.path, lambda argv: standby_client.main(machine.host, argv[2]) or 0)
    assert runs(single, "a2") == NEW.path


def test_an_image_joins_with_its_own_package_if_the_clusters_fails_and_follows_later(single):
    NEW.give(single, "s1")
    machine = standby_host(single)

    def crash(argv):
        machine.disk.remove_file(layout.COMMAND)
        machine.disk.symlink(layout.COMMAND, argv[2])
        return 1

    standby_client.main(machine.host, NEWER.path, crash)
    assert single.state("a2").config.package == NEWER.path
    single.settle(TURN)
    assert runs(single, "a2") == NEW.path


def test_the_note_of_a_trial_keeps_its_format():
    text = (REPOSITORY / "tests/fixtures/following.json").read_text()
    assert formats.dumps(formats.loads(Following, text, "The note")) == text
