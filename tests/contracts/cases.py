"""What the steps rely on in each adapter. Each case takes a server's `Host` and a `Place` on it.

The unit tests run them on the fakes, and the scenario `default` on a real server, with the standard library alone.
A case's name starts with that of its adapter in `Host`. It leaves the server as it was.
"""

import base64
import contextlib
import hashlib
import importlib
import inspect
import io
import json
import re
import socket
import tarfile
from dataclasses import dataclass, replace
from pathlib import Path

LOCAL_ETCD = [("127.0.0.1", 2379)]
CURRENT = "/etc/kubekeel/current"


@dataclass
class Place:
    # An empty directory.
    folder: str
    name: str = ""
    ip: str = ""
    # No host has it.
    free_ip: str = ""
    etcd_version: str = ""
    # The mirror and the store of `stand_ins` answer here.
    url: str = ""
    # The path of Helm's program.
    helm: str = ""
    # The kind of firewall that is on, if any.
    firewall: str = ""

    @contextlib.contextmanager
    def connect(self, host):
        """Yields the port of a new connection to this server's API server."""
        if hasattr(host.connections, "watch"):
            yield host.connections.watch(self.ip, "nobody", (), began=host.clock.now()).port
            return
        with socket.create_connection((self.ip, 6443), 5) as connection:
            yield connection.getsockname()[1]


def product(host, name):
    """Imports a module of the collection or, on a server, of the node package."""
    return importlib.import_module(f"{type(host).__module__.partition('._host')[0]}.{name}")


@contextlib.contextmanager
def raises(name):
    try:
        yield
    except Exception as error:
        assert name in [kind.__name__ for kind in type(error).__mro__], repr(error)
    else:
        raise AssertionError(f"no {name}")


def soon(host, condition):
    deadline = host.clock.monotonic() + 30
    while not condition():
        assert host.clock.monotonic() < deadline
        host.clock.sleep(0.2)


def disk_reads_what_was_written(host, place):
    disk, root = host.disk, Path(place.folder)
    assert (disk.read(root / "missing"), disk.read_tree(root / "missing"), disk.exists(root / "missing")) == (
        "",
        {},
        False,
    )
    with raises("FileNotFoundError"):
        disk.create(root / "sub/a", "")
    disk.make_directory(root / "sub", 0o700)
    disk.make_directory(root / "sub", 0o700)
    disk.create(root / "sub/a", "long and ü\r\n")
    disk.create(root / "sub/a", "ü\r\n")
    with disk.open(root / "b", "wb") as stream:
        stream.write(b"one")
    with disk.open(root / "b", "r+b") as stream:
        stream.seek(3)
        stream.write(b"\xff")
    disk.copy(root / "b", root / "c")
    disk.move(root / "c", root / "d")
    disk.sync(root / "d")
    with raises("FileNotFoundError"):
        disk.uncache(root / "never-written")
    assert disk.read_tree(root) == {"sub/a": "ü\r\n", "b": "one\ufffd", "d": "one\ufffd"}
    assert (disk.info(root / "d").size, disk.is_directory(root / "sub"), disk.is_directory(root / "b")) == (
        4,
        True,
        False,
    )
    with raises("IsADirectoryError"):
        disk.open(root / "sub", "rb")


def disk_follows_links_except_to_rename_and_remove(host, place):
    disk, root = host.disk, host.disk.resolve(place.folder)
    disk.make_directory(root / "one", 0o700)
    disk.create(root / "one/file", "1")
    disk.symlink(root / "current", "one")
    disk.symlink(root / "dangling", f"{root}/one/../none")
    assert (disk.read(root / "current/file"), disk.resolve(root / "current/x")) == ("1", root / "one/x")
    assert (disk.exists(root / "dangling"), disk.resolve(root / "dangling")) == (False, root / "none")
    with raises("FileExistsError"):
        disk.symlink(root / "dangling", "one")
    disk.hard_link(root / "current/file", root / "twin")
    disk.create(root / "twin", "2")
    disk.rename(root / "dangling", root / "current")
    assert (disk.link_target(root / "current"), disk.link_target(root / "one")) == (f"{root}/one/../none", "")
    disk.remove_file(root / "current")
    disk.remove_file(root / "current")
    assert disk.read_tree(root) == {"one/file": "2", "twin": "2"}


def disk_keeps_a_directory_that_holds_something(host, place):
    disk, root = host.disk, Path(place.folder)
    for name in ("full", "empty"):
        disk.make_directory(root / name, 0o700)
    disk.create(root / "full/file", "")
    with raises("OSError"):
        disk.remove_empty_directory(root / "full")
    with raises("OSError"):
        disk.rename(root / "empty", root / "full")
    disk.remove_tree(root / "full")
    disk.remove_empty_directory(root / "empty")
    assert disk.glob(root, "*") == []


def disk_lists_by_pattern(host, place):
    disk, root = host.disk, Path(place.folder)
    disk.make_directory(root / "v1", 0o700)
    for name in ("b.db", "a.db", ".c.db", "v1/d"):
        disk.create(root / name, "")

    def names(pattern):
        return [str(path.relative_to(root)) for path in disk.glob(root, pattern)]

    assert (names("*.db"), names("[!.]*.db"), names("v*/*")) == ([".c.db", "a.db", "b.db"], ["a.db", "b.db"], ["v1/d"])
    assert (names("**/*")[-2:], names("none/*"), names("a.db")) == (["v1", "v1/d"], [], ["a.db"])


def disk_gives_a_lock_to_one_at_a_time(host, place):
    path = f"{place.folder}/lock"
    with host.disk.lock(path), raises("BlockingIOError"), host.disk.lock(path):
        pass
    with host.disk.lock(path):
        assert "/" in host.disk.mount_points()


def clock_repeats_an_action_only_within_its_block(host, place):
    clock, calls = host.clock, []
    with clock.repeating(0.05, lambda: calls.append(clock.monotonic())):
        soon(host, lambda: len(calls) > 1)
    count, before = len(calls), clock.monotonic()
    clock.sleep(0.2)
    assert (len(calls), clock.monotonic() - before >= 0.2) == (count, True)
    assert clock.in_parallel(str, range(5), 3) == list("01234")


def systemd_runs_the_definition_that_it_has_read(host, place):
    unit, systemd = "kubekeel-contract.service", host.systemd

    def define(fingerprint, program="/bin/sleep"):
        text = f'[Service]\nType=exec\nExecStart="{program}" 100\nEnvironment=KUBEKEEL_INPUTS={fingerprint}\n'
        host.disk.create(f"/etc/systemd/system/{unit}", text, 0o644)

    def after(verb):
        systemd.act(verb, [unit])
        status = systemd.statuses([unit])[unit]
        return status.active, status.failed, status.fingerprint

    assert after("stop") == (False, False, "")
    define("one")
    assert after("start") == (True, False, "one")
    assert systemd.outdated([unit, "kubekeel-none.service"]) == {}
    systemd.pause(unit, 0.1)
    systemd.resume(unit)
    systemd.pause("kubekeel-none.service", 0.1)
    systemd.resume("kubekeel-none.service")
    define("two")
    assert after("restart") == (True, False, "one")
    systemd.reload_definitions()
    assert after("start") == (True, False, "one")
    assert after("restart") == (True, False, "two")
    systemd.terminate(unit)
    soon(host, lambda: not systemd.statuses([unit])[unit].active)
    assert after("start") == (True, False, "two")
    assert after("stop") == (False, False, "")
    define("three", "/opt/kubekeel/missing")
    systemd.reload_definitions()
    assert after("start") == (False, True, "")
    assert "status=203/EXEC" in systemd.journal(unit)
    host.disk.remove_file(f"/etc/systemd/system/{unit}")
    systemd.act("reset-failed", [unit])
    systemd.reload_definitions()


def etcd_writes_only_at_the_revision_that_was_read(host, place):
    etcd = host.etcd.connect([(place.free_ip, 2379), *LOCAL_ETCD])
    assert etcd.write({"/contract/a": "1", "/contract/b": "2", "/contracts": "3"}, unchanged={"/contract/a": 0})
    assert not etcd.write({"/contract/a": "4"}, unchanged={"/contract/a": 0})
    found = etcd.read("/contract/", "/none")
    assert {key: entry.value for key, entry in found.items()} == {"/contract/a": "1", "/contract/b": "2"}
    assert etcd.find(b"/contract", (b"1", b"3")) == ["/contract/a", "/contracts"]
    assert etcd.write(dict.fromkeys([*found, "/contracts"]), unchanged={"/contract/a": found["/contract/a"].revision})
    assert etcd.read("/contract/") == {}
    with raises("UnreachableError"):
        host.etcd.connect([(place.free_ip, 2379)]).read("/none")


def etcd_ends_a_key_with_its_lease(host, place):
    etcd = host.etcd.connect(LOCAL_ETCD)
    revoked, lapsed = etcd.grant(60), etcd.grant(2)
    etcd.write({"/contract/revoked": ""}, lease=revoked)
    etcd.write({"/contract/lapsed": ""}, lease=lapsed)
    assert (etcd.keep_alive(revoked), etcd.read("/contract/")["/contract/revoked"].lease) == (True, revoked)
    etcd.revoke(revoked)
    soon(host, lambda: not etcd.read("/contract/"))
    assert (etcd.keep_alive(revoked), etcd.keep_alive(lapsed)) == (False, False)
    with raises("UnreachableError"):
        etcd.revoke(revoked)


def etcd_takes_one_learner_and_promotes_none_that_is_behind(host, place):
    members = host.etcd.members([place.ip])
    before = members.probed()
    assert (place.name in [each.name for each in before], all(each.healthy for each in before)) == (True, True)
    assert (sum(each.leader for each in before), host.etcd.version_at(place.ip)) == (1, place.etcd_version)
    assert set(host.etcd.cluster_versions_at(place.ip)) == {f"{place.etcd_version.rpartition('.')[0]}.0"}
    members.add_learner(f"https://{place.free_ip}:2380")
    (learner,) = (each for each in members.probed() if each.learner)
    assert (learner.name, learner.healthy) == ("", False)
    with raises("NotYetError"):
        members.add_learner(f"https://{place.free_ip}:2382")
    with raises("NotYetError"):
        members.promote(learner)
    members.remove(learner)
    with raises("NotYetError"):
        members.remove(learner)


def etcd_is_handed_over_only_by_its_leader(host, place):
    members = host.etcd.members([place.ip])
    leader, *followers = sorted(members.probed(), key=lambda each: not each.leader)
    members.flush(leader)
    assert (members.is_leader(leader.ip), 0 < members.started_at(leader) <= host.clock.now()) == (True, True)
    for follower in followers[:1]:
        with raises("NotYetError"):
            members.hand_over(follower, leader)
        members.hand_over(leader, follower)
        assert (members.is_leader(leader.ip), members.is_leader(follower.ip)) == (False, True)
        members.hand_over(follower, leader)


def etcd_opens_its_snapshot_apart_from_the_cluster(host, place):
    etcd, root = host.etcd.connect(LOCAL_ETCD), Path(place.folder)
    with host.disk.open(root / "file.db", "wb") as stream:
        etcd.snapshot(stream, 60)
    with host.disk.open(root / "file.db", "rb") as stream:
        data = stream.read()
    assert hashlib.sha256(data[:-32]).digest() == data[-32:]
    record = etcd.read("/kubekeel/record")["/kubekeel/record"]
    assert host.etcd.revision_of(place.etcd_version, root / "file.db") >= record.revision
    keys = host.etcd.keys_in(lambda offset, count: data[offset : offset + count], "/kubekeel/")
    assert (keys.values["/kubekeel/record"], keys.revision >= record.revision) == (record.value, True)
    for prefix in ("/kubekeel/members/", "/kubekeel/servers/"):
        assert {key for key in keys.values if key.startswith(prefix)} == set(etcd.read(prefix))
    host.etcd.unpack(place.etcd_version, root / "file.db", root / "data", "copy", "unix://peer:0")
    with host.etcd.isolated(place.etcd_version, root / "data", "copy", root) as copy:
        assert host.clock.retry(copy.disarm, Exception, 30) == []
        assert copy.read("/kubekeel/record") == {"/kubekeel/record": record}
        copy.write({"/contract/copy": ""})
        copy.compact(60)
        copy.defragment(60)
    database = root / "data/member/snap/db"
    with host.disk.open(database, "rb") as stream:
        data = stream.read()
    pages = host.etcd.pages_in(lambda offset, count: data[offset : offset + count])
    assert 0 <= pages.free_bytes < pages.size <= len(data)
    assert len({host.etcd.checksum_of(place.etcd_version, each) for each in (database, root / "file.db")}) == 2
    assert etcd.read("/contract/copy") == {}


def _apply(host, kind, name, query="", **fields):
    document = {"apiVersion": "v1", "kind": kind, **fields, "metadata": {"name": name, **fields.get("metadata", {})}}
    path = f"/api/v1/namespaces/default/{kind.lower()}s/{name}"
    return path, host.kube.send("PATCH", f"{path}?fieldManager=contract{query}", document, "apply-patch+yaml")


def kube_applies_patches_lists_and_deletes(host, place):
    api = host.kube
    path, tried = _apply(host, "ConfigMap", "contract", "&dryRun=All", data={"a": "1"})
    assert (tried["data"], api.get(path), api.patch(path, {})) == ({"a": "1"}, None, None)
    first = _apply(host, "ConfigMap", "contract", data={"a": "1", "b": "2"}, metadata={"labels": {"of": "contract"}})[1]
    assert api.patch(path, {"data": {"a": None}})["data"] == {"b": "2"}
    with raises("RejectedError"):
        api.patch(path, {"metadata": {"resourceVersion": first["metadata"]["resourceVersion"]}, "data": {"b": "3"}})
    for selector in ({"labelSelector": "of=contract"}, {"fieldSelector": "metadata.name=contract"}):
        assert [each["data"] for each in api.items("/api/v1/configmaps", **selector)] == [{"b": "2"}]
    api.send("DELETE", path)
    assert (api.get(path), api.send("DELETE", path)) == (None, None)


def kube_encrypts_a_secret_and_fills_in_a_token(host, place):
    account = _apply(host, "ServiceAccount", "contract")[0]
    metadata = {"annotations": {"kubernetes.io/service-account.name": "contract"}}
    path = _apply(host, "Secret", "contract", type="kubernetes.io/service-account-token", metadata=metadata)[0]
    key = json.loads(host.disk.read(f"{CURRENT}/encryption.json"))["resources"][0]["providers"][0]["secretbox"]["keys"][
        0
    ]
    start = f"k8s:enc:secretbox:v1:{key['name']}:".encode()
    assert "/registry/secrets/default/contract" in host.etcd.connect(LOCAL_ETCD).find(b"/secrets/", (start,))
    for _ in range(2):
        soon(host, lambda: "token" in host.kube.get(path).get("data", {}))
        host.kube.patch(path, {"data": {"token": None}})
    for each in (path, account):
        host.kube.send("DELETE", each)


def kube_shows_a_node_and_its_heartbeat(host, place):
    status = host.kube.node(place.name)["status"]
    assert {"type": "Ready", "status": "True"} in [
        {key: each[key] for key in ("type", "status")} for each in status["conditions"]
    ]
    assert status["nodeInfo"]["kubeletVersion"] == f"v{host.kube.version_at(place.ip)}"
    assert host.system.machine().startswith(status["nodeInfo"]["bootID"])
    path = f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{place.name}"
    first = host.kube.get(path)["spec"]
    soon(host, lambda: host.kube.get(path)["spec"]["renewTime"] != first["renewTime"])
    assert first["leaseDurationSeconds"] == 40


def network_tells_a_closed_port_from_a_dead_host(host, place):
    network = host.network
    assert (network.is_open(place.ip, 9345), network.is_open(place.ip, 9), network.is_filtered(place.ip, 9)) == (
        True,
        False,
        False,
    )
    assert (network.is_open(place.free_ip, 9345, 1), network.is_filtered(place.free_ip, 9345, 1)) == (False, True)
    with network.listening(place.ip, [9]):
        assert network.is_open(place.ip, 9)
    assert (network.is_ok(f"https://{place.ip}:6443/readyz"), network.is_ok("http://127.0.0.1:9/")) == (True, False)
    assert network.status_of("http://127.0.0.1:9/", "example.invalid") == 0
    assert f"description {network.balancer_digest()}\n" in host.disk.read(f"{CURRENT}/haproxy.cfg")
    assert network.balancer_state().startswith("1\n")


def network_verifies_a_join_server(host, place):
    def ask(authorities, machine="another"):
        headers = {"Kubekeel-Machine": machine}
        status, data = host.network.ask_join_server(
            f"https://{place.ip}:9345", "/v1/cluster", authorities, None, headers
        )
        return status == 200, json.loads(data)

    trusted = host.disk.read(f"{CURRENT}/pki/server-ca.crt")
    assert [(ok, answer["source"]) for ok, answer in map(ask, (trusted, None))] == [(True, "datastore")] * 2
    ok, refusal = ask(trusted, host.system.machine())
    assert (ok, refusal["code"]) == (False, "own_node")
    with raises("UnverifiedError"):
        ask(host.disk.read(f"{CURRENT}/pki/client-ca.crt"))


def system_knows_its_name_and_address(host, place):
    system = host.system
    assert (system.hostname(), system.name(), system.device_of(place.free_ip)) == (place.name, "debian 13", "")
    assert (place.ip, system.device_of(place.ip)) in [(each.ip, each.device) for each in system.addresses()]


def packages_lists_what_is_installed_and_fails_on_what_no_source_has(host, place):
    family = product(host, "_core.distributions.debian").FAMILY
    direct = product(host, "_core.components.proxy").Proxy()
    host.packages.install(family, ["containerd"], direct)
    with raises("KeelError"):
        host.packages.install(family, ["kubekeel-none"], direct)
    ((name, version),) = host.packages.installed(family, ["containerd", "kubekeel-none"]).items()
    assert (name, bool(re.match(r"\d+\.\d+\.\d+", version))) == ("containerd", True)
    assert not {"containerd", "python3-cryptography"} & set(host.packages.absent())
    assert host.packages.broken(["containerd", "python3-yaml"]) == {}


def _tar(files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return stream.getvalue()


@contextlib.contextmanager
def _imported(host, place, *tags):
    """Yields the names of images with one lower layer, their samples, and a function that imports them again."""
    tag_of, files, manifest = {f"contract.local/image:{tag}": tag for tag in tags}, {}, []
    names = list(tag_of)
    for name, tag in tag_of.items():
        layers = {"base.tar": _tar({"base": b"whole"}), f"{tag}.tar": _tar({tag: b"whole"})}
        rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(x).hexdigest()}" for x in layers.values()]}
        architecture = {"x86_64": "amd64", "aarch64": "arm64"}[host.system.architecture()]
        config = {"os": "linux", "architecture": architecture, "rootfs": rootfs}
        files.update({**layers, f"{tag}.json": json.dumps(config).encode()})
        manifest.append({"Config": f"{tag}.json", "RepoTags": [name], "Layers": list(layers)})
    with host.disk.open(path := Path(place.folder, "images.tar"), "wb") as stream:
        stream.write(_tar({**files, "manifest.json": json.dumps(manifest).encode()}))

    def import_them():
        return host.containers.import_archives([path], names)

    yield names, import_them(), import_them
    images = host.container_store.contents().images
    digests = {each.digest for each in images if each.name in names}
    host.container_store.remove_images([each.name for each in images if each.digest in digests])
    assert not set(names) & host.containers.images()


def containers_make_an_image_whole_again(host, place):
    containers, disk = host.containers, host.disk

    def empty(samples):
        for path in (path for name in names for path in samples[name]):
            disk.create(path, "")

    def texts(samples):
        return {(disk.read(path), size) for name in names for path, size in samples[name].items()}

    with _imported(host, place, "one", "two") as (names, first, import_them):
        assert set(names) <= containers.images()
        empty(first)
        samples = import_them()
        assert texts(samples) == {("whole", 5)}
        empty(samples)
        assert containers.mend_last_images(0) == []
        assert containers.mend_last_images(host.clock.now() + 1) == names
        assert containers.mend_last_images(host.clock.now() + 1) == []


def containers_start_a_trial_and_find_no_pod_that_is_not_there(host, place):
    containers = host.containers
    assert vars(containers.trial(product(host, "_host.store.node_files").require(host).trust.settings)) == {
        "fault": "",
        "leak": "",
    }
    assert (containers.signal_pod("contract-none"), containers.end_sandbox("contract-none")) == (False, False)


def container_store_tells_when_an_image_came_and_that_it_has_a_source(host, place):
    before = host.clock.now()
    with _imported(host, place, "three") as (names, _, _):
        contents = host.container_store.contents()
        (image,) = (each for each in contents.images if each.name in names)
        assert (image.has_source, before - 1 <= image.arrived <= host.clock.now()) == (True, True)
        assert (contents.namespaces, contents.other_containers) == ((), {})


def downloads_install_a_binary_or_nothing(host, place):
    binary, direct = product(host, "_core.components.needs").Binary, product(host, "_core.components.proxy").Proxy()
    published, missing = binary("kubernetes", "0.0.1", "kubectl"), binary("kubernetes", "0.0.2", "kubectl")
    host.downloads.install([published], "amd64", place.url, direct)
    with raises("KeelError"):
        host.downloads.install([missing], "amd64", place.url, direct)
    folders = [Path(each.path).parent for each in (published, missing)]
    assert [host.disk.glob(folder, "*") for folder in folders] == [[Path(published.path)], []]
    for folder in filter(host.disk.exists, folders):
        host.disk.remove_tree(folder)


def s3_lists_snapshots_and_gives_them_back(host, place):
    keys, root = product(host, "_host.remote.s3").Keys, Path(place.folder)
    settings = product(host, "_core.model.settings").NodeSettings(s3_url="s3://bucket/prod", s3_endpoint=place.url)
    with raises("KeelError"):
        host.s3.storage(settings, keys("access", ""))
    storage = host.s3.storage(settings, keys("access", "secret"))
    urls = [f"s3://bucket/prod/{name}" for name in ("a.db.age", "b.db", "b.db.token")]
    for url in urls:
        storage.upload(url, [b"of ", url.encode()])
    assert [(each.place, each.size) for each in storage.listed()] == [(url, len(url) + 3) for url in urls[:2]]
    assert (storage.size_of(urls[0]), storage.start_of(urls[0], 5)) == (len(urls[0]) + 3, b"of s3")
    storage.download(urls[1], root / "back")
    assert host.disk.read(root / "back") == f"of {urls[1]}"
    for url in (*urls, urls[0]):
        storage.delete(url)
    assert storage.listed() == []
    with raises("KeelError"):
        storage.download(urls[0], root / "none")


def private_api_serves_a_snapshot_apart_from_the_cluster_and_its_folder_is_cleared(host, place):
    root, lock = Path(place.folder), f"{place.folder}/lock"
    record = product(host, "_steps.fetching").cached(product(host, "_host.store.node_files").require(host)).record
    path, _ = _apply(host, "Secret", "contract", data={"word": "aGlkZGVu"})
    with host.disk.open(root / "file.db", "wb") as stream:
        host.etcd.connect(LOCAL_ETCD).snapshot(stream, 60)
    with host.disk.lock(lock), host.private_api.clearing(root, ["file.db"], lock):
        with (
            product(host, "_host.etcd.scratch").serving(host, record.versions.etcd, root / "file.db", root),
            host.private_api.serving(root, record, {}) as api,
        ):
            assert api.get(path)["data"] == {"word": "aGlkZGVu"}
            listed = api.metadata_only().items(path.rpartition("/")[0])
            assert "contract" in [each["metadata"]["name"] for each in listed]
            assert "Secret" in [each.kind for each in product(host, "_host.remote.kube_kinds").stored(api)]
            api.send("DELETE", path)
        assert host.disk.exists(root / "file.db")
    assert not host.disk.exists(root / "file.db")
    assert host.kube.send("DELETE", path)


def pod_network_is_whole_once_it_is_up_and_keeps_the_routes_that_it_is_given(host, place):
    network, shared = host.pod_network, product(host, "_host.store.node_files").require(host).trust.settings
    own, spare = [host.kube.node(place.name)["spec"]["podCIDR"]], "10.42.250.0/24"
    network.set_switches([4])
    network.bring_up(place.ip, own, shared, encrypted=True)
    assert (list(network.switched_off([4])), network.device_fault(), network.masquerades([4])) == ([], "", True)
    assert (network.lacks_addresses(own), network.lacks_addresses([spare]), network.pod_mtu()) == (False, True, 1440)
    assert (network.masquerades([6]), network.proxy_has_lost_its_rules([4])) == (False, False)
    assert (list(network.dropping(shared)), network.sandboxes_outside(own)) == ([], {})
    nodes = [each for each in host.kube.items("/api/v1/nodes") if each["metadata"]["name"] != place.name]
    usual = {each["spec"]["podCIDR"]: each["status"]["addresses"][0]["address"] for each in nodes}
    more = {**usual, spare: place.ip}
    with without_sync(host):
        assert (network.is_routed(usual, plain=False), network.is_routed(more, plain=False)) == (True, False)
        network.route(more, plain=True)
        assert (network.is_routed(more, plain=True), network.is_routed(more, plain=False)) == (True, False)
        assert place.ip in [ip for _, ip in network.next_nodes(4)]
        network.route(usual, plain=False)
        assert (network.is_routed(usual, plain=False), place.ip in dict(network.next_nodes(4)).values()) == (
            True,
            False,
        )


@contextlib.contextmanager
def without_sync(host):
    """The sync service would undo what a case does to the pod network."""
    host.systemd.act("stop", ["kubekeel-sync.service"])
    try:
        yield
    finally:
        host.systemd.act("start", ["kubekeel-sync.service"])


def pod_guard_asks_the_sync_service_and_reads_the_host(host, place):
    guard = host.pod_guard
    state = host.clock.retry(lambda: guard.ask({"ask": "state"}), product(host, "_core.errors").UnreachableError, 20)
    assert (set(state), guard.recorded("none")) == ({"problem", "may_ask_dns"}, None)
    assert (guard.forwarding([4], [place.ip]).uplinks, "ingress" in guard.dropped()) == ((), True)


def pod_guard_writes_changes_in_one_transaction_and_refuses_those_that_do_not_fit(host, place):
    guard, tables = host.pod_guard, product(host, "_core.network.tables")

    def table(*addresses):
        chains = {name: tables.Chain(["ip saddr @some return"]) for name in "abc"[: len(addresses)]}
        return {"ip contract": tables.Table(chains, {"some": tables.Set("ipv4_addr", " ".join(addresses))})}

    one, two, before = table("192.0.2.1"), table("192.0.2.2", "192.0.2.3"), guard.generation()
    guard.write({}, one)
    guard.write(one, two)
    assert (guard.generation() - before, guard.are_whole(two), guard.are_whole(one)) == (2, True, False)
    with raises("KeelError"):
        guard.write(one, table())
    assert guard.are_whole(two)


def wireguard_shows_the_peers_that_it_is_given(host, place):
    device, key = host.wireguard, "A" * 42 + "E="
    peer = product(host, "_core.network.tunnels").WirePeer(f"{place.ip}:9", frozenset(["10.42.250.0/24"]))
    own = product(host, "_core.network.keys").of(product(host, "_host.store.node_files").require(host).files)
    with without_sync(host):
        before = device.show()
        assert (device.identity() > 0, before.key, before.port) == (True, own.public, 8473)
        assert device.is_routed(["10.42.0.0/16"])
        device.set_peers({key: peer}, ())
        assert (device.show().peers[key], device.show().handshakes[key]) == (peer, 0)
        device.set_peers({}, [key])
        assert set(device.show().peers) == set(before.peers)


def inspection_gives_text_files_with_the_units_logs(host, place):
    outputs = host.inspection.outputs()
    assert "logs/sync.txt" in outputs
    assert {(Path(name).suffix, Path(name).is_absolute(), type(text)) for name, text in outputs.items()} == {
        (".txt", False, str)
    }


def firewall_lists_a_rule_as_it_was_given_and_stamps_the_change(host, place):
    firewall, rule = host.firewall, ("allow", "from", "192.0.2.9", "to", "any", "port", "9", "proto", "tcp")
    stamp = firewall.stamp()
    assert (firewall.kind(), firewall.stamp()) == (place.firewall, stamp)
    if place.firewall:
        before = firewall.listing(place.firewall).ours
        firewall.change(place.firewall, [rule], ())
        assert (firewall.listing(place.firewall).ours, firewall.stamp() != stamp) == (before | {rule}, True)
        firewall.change(place.firewall, (), [rule])
        assert firewall.listing(place.firewall).ours == before


def kubeadm_shows_units_and_asks_with_the_certificates_that_it_is_given(host, place):
    def given(authority, leaf):
        pki = f"{CURRENT}/pki"
        return host.disk.read(f"{pki}/{authority}.crt"), "".join(
            host.disk.read(f"{pki}/{leaf}.{kind}") for kind in ("crt", "key")
        )

    kubeadm = host.kubeadm
    assert "ActiveState=inactive" in kubeadm.unit("contract-none.service").splitlines()
    assert kubeadm.output("ls", place.folder, "/contract-none") == ""
    api = kubeadm.api(f"https://{place.ip}:6443", *given("server-ca", "kubelet"))
    assert api.node(place.name)["metadata"]["name"] == place.name
    assert f"https://{place.ip}:2380" in kubeadm.etcd_peers(*given("etcd-server-ca", "etcd-client"))


_CHART = {
    "Chart.yaml": "{apiVersion: v2, name: contract, version: 2.0.0}",
    "templates/all.yaml": (
        '{{ if .Values.broken }}{{ fail "broken" }}{{ end }}{{ range .Values.objects }}\n---\n{{ toYaml . }}{{ end }}'
    ),
}


def helm_keeps_each_revision_and_rolls_back_as_a_new_one(host, place):
    def chart(**values):
        files = {name: base64.b64encode(text.encode()).decode() for name, text in _CHART.items()}
        return product(host, "_core.inputs.charts").Chart("contract", "contract", values=values, files=files)

    held = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "contract-chart"}}
    first, second = (chart(objects=[{**held, "data": {"is": word}}]) for word in ("first", "second"))
    with host.helm.session(place.helm, {}) as helm:
        assert helm.metadata(first) == {}
        path = helm.fetch(first, "")
        helm.install(first, path, create_namespace=False)
        assert helm.next_manifest(second, path) == second.values["objects"]
        helm.install(second, path, create_namespace=False)
        with raises("KeelError"):
            helm.install(replace(second, values={"broken": True}), path, create_namespace=False)
        assert (helm.values(first), helm.manifest(first, 1)) == (second.values, first.values["objects"])
        helm.roll_back(first, 1)
        found = helm.metadata(first)
        assert (found["status"], found["revision"], found["version"]) == ("deployed", 3, "2.0.0")
        assert found["labels"]["kubekeel.cluster/chart"] == first.digest
        assert (helm.revisions(first), helm.deployed_revision(first)) == ([1, 2, 3], 3)
        assert helm.values(first) == first.values
        helm.uninstall(first)
        assert helm.metadata(first) == {}


def leftover_rules_are_gone_once_they_are_removed(host, place):
    assert host.leftover_rules.exist()
    for _ in range(2):
        host.leftover_rules.remove()
        assert not host.leftover_rules.exist()


def connections_are_listed_with_their_beginning_and_ended_one_by_one(host, place):
    connections, log = host.connections, Path(place.folder, "audit.log")
    connections.note_beginnings()
    earlier, before = set(connections.listed()), host.clock.now()
    with place.connect(host) as one, place.connect(host) as other:
        mine = {each.port: each for each in set(connections.listed()) - earlier if each.port in (one, other)}
        assert [(mine[port].ip, before - 1 < mine[port].began) for port in (one, other)] == [(place.ip, True)] * 2
        connections.end(mine[one])
        assert {one, other} & {each.port for each in connections.listed()} == {other}
    host.disk.create(log, 'a "b.c"\n"bxc"\n-e\n')
    assert connections.logged([log, log.with_name("missing")], ['"b.c"', "-e"]) == ['a "b.c"', "-e"]


def probes_tell_whether_a_binary_takes_its_flags(host, place):
    state = product(host, "_host.store.node_files").require(host)
    view = product(host, "_steps.fetching").cached(state)
    spec = product(host, "_steps.node.target").node_spec(host, state.node, state.config, view)
    probe = product(host, "_core.components.probes").of("scheduler", spec, state.files)
    if hasattr(host.probes, "rejected"):
        host.probes.rejected.append(["--no-such-flag"])
    assert host.probes.attempt(probe).complaint == ""
    assert "--no-such-flag" in host.probes.attempt(replace(probe, command=(*probe.command, "--no-such-flag"))).complaint


CASES = {
    name: case
    for name, case in globals().items()
    if inspect.isfunction(case) and list(inspect.signature(case).parameters) == ["host", "place"]
}
