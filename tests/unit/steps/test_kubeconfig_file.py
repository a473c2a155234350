"""The action plugin `credentials` on real files, with the module's step on a fake cluster."""

import base64
import types

import pytest
import yaml
from ansible_collections.kubekeel.cluster.plugins.action import credentials
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import YEAR
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import kubeconfig, pki

FOREIGN = {
    "apiVersion": "v1",
    "kind": "Config",
    "clusters": [{"name": "work", "cluster": {"server": "https://work.example.com", "tls-server-name": "1e3"}}],
    "contexts": [{"name": "work", "context": {"cluster": "work", "user": "me", "namespace": "y"}}],
    "current-context": "work",
    "users": [{"name": "me", "user": {"token": "theirs"}}],
}


class Controller:
    def __init__(self, cluster, path, monkeypatch):
        self.cluster, self.path, self.calls, self.server = cluster, path, 0, "s1"
        monkeypatch.setattr(credentials, "time", types.SimpleNamespace(time=lambda: self.cluster["s1"].world.now))

    def _module(self, _name, arguments, _variables):
        self.calls += 1
        return {"changed": False, "changes": [], **self.cluster[self.server].module("credentials", **arguments).values}

    def export(self, check_mode=False, **options):
        action = object.__new__(credentials.ActionModule)
        action._task = types.SimpleNamespace(no_log=True, check_mode=check_mode)
        given = {"kubeconfig": True, "kubeconfig_dest": str(self.path), "user": "", **options}
        action.validated, action.module = lambda _: given, self._module
        return action.act({}, {})

    def read(self):
        return yaml.safe_load(self.path.read_bytes())

    def save(self, config):
        self.path.write_text(yaml.safe_dump(config))

    @property
    def files(self):
        return sorted(each.name for each in self.path.parent.iterdir())


@pytest.fixture
def one(single, tmp_path, monkeypatch):
    return Controller(single, tmp_path / "prod.kubeconfig", monkeypatch)


@pytest.fixture
def three(cluster, tmp_path, monkeypatch):
    return Controller(cluster, tmp_path / "prod.kubeconfig", monkeypatch)


def without_secrets(config):
    return {
        **config,
        "clusters": [
            {**each, "cluster": {**each["cluster"], "certificate-authority-data": 0}} for each in config["clusters"]
        ],
        "users": [
            {**each, "user": {**each["user"], "client-certificate-data": 0, "client-key-data": 0}}
            for each in config["users"]
        ],
    }


def edited(config):
    """As with kubectl's rename-context, set-context, set-cluster and use-context."""
    ours = config["contexts"][0]["context"]
    config["contexts"] = [
        {"name": "mine", "context": {**ours, "namespace": "shop"}},
        {"name": "tunnel", "context": {**ours, "cluster": "tunnel"}},
    ]
    authority = config["clusters"][0]["cluster"]["certificate-authority-data"]
    config["clusters"][0]["cluster"].update(server="https://public.example.com", **{"proxy-url": "socks5://p:1"})
    config["clusters"].append(
        {"name": "tunnel", "cluster": {"server": "https://localhost:1", "certificate-authority-data": authority}}
    )
    return {
        **config,
        **{part: config[part] + FOREIGN[part] for part in ("clusters", "contexts", "users")},
        "current-context": "mine",
    }


def test_an_edited_file_is_not_even_written_while_its_credentials_are_good(one):
    one.export()
    one.path.write_text(text := f"# Mine.\n{yaml.safe_dump(edited(one.read()))}")
    access, calls = one.cluster["s1"].module("cluster_config").values["access"], one.calls
    assert (one.export(access=access)["changed"], one.calls) == (False, calls)
    assert (one.export()["changed"], one.path.read_text(), one.files) == (False, text, [one.path.name])


@pytest.mark.parametrize("is_renamed", [False, True])
def test_a_rotation_replaces_the_credentials_and_the_cas_and_nothing_else(one, is_renamed):
    one.export()
    name = one.read()["users"][0]["name"].removesuffix("-admin")
    text = yaml.safe_dump(edited(one.read()))
    if is_renamed:
        text = text.replace(f"{name}-admin", "root").replace(f"cluster: {name}-s1", "cluster: home")
        text = text.replace(f"\n  name: {name}-s1", "\n  name: home")
    one.path.write_text(text)
    before = one.read()
    for phase in ("trust", "sign", "retire"):
        one.export(access=one.cluster.run().rotate(parts=["server", "client"], until=phase).rotation["access"])
    after, fresh = one.read(), one.cluster["s1"].module("credentials", kubeconfig=True).values["kubeconfig"]
    assert without_secrets(after) == without_secrets(before)
    assert [each["cluster"].get("certificate-authority-data") for each in after["clusters"]] == [
        *[fresh["clusters"][0]["cluster"]["certificate-authority-data"]] * 2,
        None,
    ]
    assert after["users"][0] != before["users"][0]
    assert (after["users"][1:], one.files) == (FOREIGN["users"], [one.path.name])


def test_access_spares_the_call_only_while_the_certificate_is_good(one):
    one.export()
    access, before = one.cluster["s1"].module("cluster_config").values["access"], one.read()
    one.export(access={**access, "client_ca": access["client_ca"].replace("MI", "********")})
    assert (one.calls, one.read()) == (2, before)
    one.cluster["s1"].world.now += YEAR * 0.7
    assert one.export(access=access)["changed"]
    assert one.read()["users"] != before["users"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_other_clusters_gains_ours_and_keeps_its_current_context(one, encoding):
    text = yaml.safe_dump(FOREIGN).replace(": y\n", ": 'y'\n").replace("1e3", "'1e3'")
    one.path.write_text(text, encoding, newline="\r\n")
    saved = one.path.read_bytes()
    assert (one.export(check_mode=True)["changed"], one.path.read_bytes()) == (True, saved)
    result, after = one.export(), one.read()
    assert {part: each[1:] if isinstance(each, list) else each for part, each in after.items()} == FOREIGN
    assert result["kubeconfig_context"] == after["contexts"][0]["name"]
    # kubectl would read these as a boolean and a number.
    assert all(word in one.path.read_text() for word in ("'y'", "'1e3'"))


def test_a_file_of_the_release_keeps_its_certificate_and_its_edits(one):
    released = one.cluster["s1"].module("credentials", kubeconfig=True).values["kubeconfig"]
    one.save(before := edited(released))
    one.export()
    after = one.read()
    del after["clusters"][0]["cluster"]["extensions"]
    assert (after, one.export()["changed"]) == (before, False)


def test_contexts_follow_the_address_and_keep_their_namespaces(three):
    three.export()
    config = three.read()
    config["contexts"][1]["context"]["namespace"] = "shop"
    three.save({**config, "current-context": (mine := config["contexts"][1]["name"])})
    for address in ("https://one.example.com:6443", "https://two.example.com:6443"):
        three.cluster.run(api_endpoint=address).site()
        three.export()
        after = three.read()
        (cluster,) = after["clusters"]
        assert (cluster["cluster"]["server"], after["current-context"]) == (address, mine)
        assert [(each["context"]["cluster"], each["context"].get("namespace")) for each in after["contexts"]] == [
            (cluster["name"], None),
            (cluster["name"], "shop"),
        ]


def test_the_current_context_moves_only_away_from_a_server_that_is_down(three):
    three.export()
    names = [each["name"] for each in three.read()["contexts"]]
    three.save({**three.read(), "current-context": names[2]})
    assert not three.export()["changed"]
    three.save({**three.read(), "current-context": names[0]})
    three.cluster["s1"].power_off()
    three.server = "s2"
    three.export()
    assert three.read()["current-context"] == names[1]


def test_nobody_replaces_or_joins_another_in_the_file(one):
    one.export()
    saved = one.path.read_bytes()
    written = [one.export(user=name)["kubeconfig_dest"] for name in ("dev@example.com", "../ops", "dev@example.com")]
    assert one.path.read_bytes() == saved
    assert one.files == ["prod-..%2Fops.kubeconfig", "prod-dev@example.com.kubeconfig", "prod.kubeconfig"]
    one.path = one.path.with_name("prod-dev@example.com.kubeconfig")
    assert (written[0], written[2], len(one.read()["users"])) == (str(one.path), str(one.path), 1)
    saved = one.path.read_bytes()
    assert one.export(user="ops")["kubeconfig_dest"].endswith("example.com-ops.kubeconfig")
    assert one.export()["kubeconfig_dest"].endswith("example.com-admin.kubeconfig")
    assert (one.export()["changed"], one.path.read_bytes()) == (False, saved)


@pytest.mark.parametrize("text", ["notes", "{", "users: 3", "users: [{name: a}]\nusers: []", "a: &a [*a]", "\udcff"])
def test_what_is_no_kubeconfig_is_kept_beside_the_new_one(one, text):
    one.path.write_bytes(data := text.encode(errors="surrogateescape"))
    one.export()
    assert (one.path.with_name("prod.kubeconfig.1.bak").read_bytes(), len(one.read()["users"])) == (data, 1)


def test_another_cluster_of_the_same_name_is_kept_beside_it(one):
    one.export()
    ours, theirs = one.read(), one.read()
    authority = kubeconfig.encode(pki.new_authority("server", one.cluster["s1"].world.now).public)
    theirs["users"][0]["user"] = {"token": "theirs"}
    theirs["clusters"][0]["cluster"] = {"server": "https://other", "certificate-authority-data": authority}
    one.save(theirs)
    one.export()
    assert one.read()["clusters"] == ours["clusters"]
    assert "token" not in one.read()["users"][0]["user"]
    assert yaml.safe_load(one.path.with_name("prod.kubeconfig.1.bak").read_text()) == theirs


def test_the_current_context_leaves_a_cluster_that_ours_has_replaced(one):
    one.export()
    name = one.read()["users"][0]["name"].removesuffix("-admin")
    earlier = yaml.safe_load(one.path.read_text().replace(name, "earlier"))
    one.save(earlier)
    assert (one.export()["kubeconfig_context"], one.read()["current-context"]) == ("", f"{name}-s1")
    assert one.read()["clusters"][1:] == earlier["clusters"]
    one.save({**one.read(), "current-context": "earlier-s1"})
    one.export()
    assert one.read()["current-context"] == f"{name}-s1"


def test_a_damaged_key_is_replaced(one):
    one.export()
    config = one.read()
    config["users"][0]["user"]["client-key-data"] = "AAAA"
    one.save(config)
    one.export()
    assert b"PRIVATE KEY" in base64.b64decode(one.read()["users"][0]["user"]["client-key-data"])
