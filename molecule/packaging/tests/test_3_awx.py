"""The project in awx/, with the collection from a git URL. Each job runs as AWX runs it, through ansible-runner."""

import json
import secrets
import shutil
import sys
import types
from pathlib import Path

import pytest
import yaml
from awx_standin import Awx
from controllers import add_lab_settings, call

from harness import lab, leaks, trust
from harness.cluster import changed

SERVER, KEEPER = "s1.example.com", "a1.example.com"
# The host for files is in no group of the cluster. Its user has sudo, which the inventory would have it use.
INVENTORY = f"[server]\n{SERVER}\n[keepers]\n{KEEPER} ansible_user=ops\n[all:vars]\nansible_become=true\n"
FILES = "/home/ops/cluster"
DELIVERY = {"deliver_host": KEEPER, "deliver_dir": " cluster "}
# A cluster of one server is owed this warning.
PAUSE = "[WARNING]: The cluster has one API server, so the API pauses while it restarts."
ROTATION = {"keel_rotation_id": "2027-q1", "keel_rotation_parts": ["front_proxy"]}


class Jobs:
    def __init__(self, controller, origin, temporary):
        self.controller, self._temporary = controller, temporary
        self._secrets = set()
        synced = temporary.mktemp("sync")
        call("git", "clone", origin, synced / "clone")
        self.project, self.collections = synced / "project", synced / "collections"
        shutil.move(synced / "clone/awx", self.project)
        shutil.rmtree(synced / "clone")
        requirements = self.project / "collections/requirements.yml"
        (wanted,) = yaml.safe_load(requirements.read_text())["collections"]
        requirements.write_text(yaml.safe_dump({"collections": [{**wanted, "name": origin.as_uri()}]}))
        install = ("ansible-galaxy", "collection", "install", "-r", requirements, "-p", self.collections)
        status, output = controller.attempt(synced, *install, ANSIBLE_COLLECTIONS_PATH=self.collections)
        assert status == 0, output
        self.awx = Awx(self.project, temporary.mktemp("awx"), token=secrets.token_hex(24))

    @property
    def credential(self):
        return self.awx.credentials["production: token"]

    def set_up_again(self, token, **settings):
        directory = self._temporary.mktemp("awx")
        self.awx = Awx(self.project, directory, token=token, credentials=self.awx.credentials, **settings)

    def _private_directory(self, variables):
        private = self._temporary.mktemp("job")
        shutil.copytree(self.project, private / "project")
        for folder in ("inventory", "env", "tmp"):
            (private / folder).mkdir()
        (private / "inventory/hosts").write_text(INVENTORY)
        add_lab_settings(private / "inventory")
        # AWX marks answers as unsafe, so that they are never templated.
        plain = (
            f"{name}: {'!unsafe ' * isinstance(value, str)}{json.dumps(value)}\n" for name, value in variables.items()
        )
        (private / "env/answers").write_text("".join(plain) or "{}")
        (private / "env/credential").write_text(yaml.safe_dump(self.awx.injected("kubekeel token", **self.credential)))
        return private

    def run(self, job, *options, on=None, fails=False):
        """Every job runs with -vvv --diff, and its output and artifacts are searched for secrets."""
        (playbook, variables), controller = job, on or self.controller
        private = self._private_directory(variables)
        arguments = " ".join(["--diff", f"-e @{private}/env/answers", f"-e @{private}/env/credential", *options])
        runner = (Path(sys.executable).with_name("ansible-runner"), "run", private, "-p", playbook, "-vvv")
        settings = {"ANSIBLE_COLLECTIONS_PATH": self.collections, "TMPDIR": private / "tmp", "ANSIBLE_NOCOLOR": 1}
        status, output = controller.attempt(private, *runner, f"--cmdline={arguments}", **settings)
        assert bool(status) == fails, output[-6000:]
        assert f"[core {controller.version}]" in output
        artifacts = {path: path.read_text() for path in (private / "artifacts").rglob("*") if path.is_file()}
        events = [json.loads(text) for path, text in artifacts.items() if path.parent.name == "job_events"]
        (recap,) = (event["event_data"] for event in events if event["event"] == "playbook_on_stats")
        self._secrets |= {*self.credential.values(), *leaks.secrets_of(SERVER)}
        leaks.check(output + "".join(artifacts.values()), self._secrets)
        left = [*private.glob("tmp/kubekeel-*"), *private.glob(".kube/*")]
        assert fails or left == []
        shutil.rmtree(private)
        # Its own Python is the one part of the checkout that ansible-runner brings along.
        controller.check_output(output.replace(sys.prefix, "").replace(PAUSE, ""))
        stats = recap.get("artifact_data", {})
        return types.SimpleNamespace(output=output, artifacts=stats, result=stats.get("kubekeel"))

    def launch(self, playbook, *options, on=None, fails=False, **answers):
        return self.run(self.awx.job(playbook, **answers), *options, on=on, fails=fails)

    def node(self, identifier, after=None, **answers):
        return self.run(self.awx.node_job(identifier, after and after.artifacts, **answers))


@pytest.fixture(scope="module")
def jobs(newest, origin, tmp_path_factory):
    lab.wipe(SERVER, KEEPER)
    lab.ssh(KEEPER, f"install -d -o ops {FILES}")
    return Jobs(newest, origin, tmp_path_factory)


def delivered(job):
    """The one file that the job delivered, which only the login user can read."""
    (path,) = job.artifacts["kubekeel_delivery"]["files"]
    assert job.artifacts["kubekeel_delivery"]["host"] == KEEPER
    assert lab.ssh(KEEPER, f"stat -c '%U %a' {path}").stdout.split() == ["ops", "600"]
    return path


def kubectl(*words):
    return lab.ssh(SERVER, f"kubekeel kubectl {' '.join(words)}").stdout.split()


def test_site_founds_a_cluster_with_the_credentials_token(jobs):
    job = jobs.launch("site")
    assert "ESTABLISH SSH CONNECTION" in job.output
    assert jobs.credential["token"] in leaks.secrets_of(SERVER)
    name, state, *_, version = kubectl("get nodes --no-headers")
    assert (name, state, version) == (SERVER, "Ready", f"v{job.result['kubernetes_version']}")
    assert (job.result["playbook"], job.result["failed"]) == ("site", False)
    assert job.artifacts["kubekeel_delivery"]["files"] == []
    jobs.cluster_name = job.result["cluster_name"]


def test_status_reports_health(jobs, oldest):
    result = jobs.launch("status", on=oldest).result
    assert (result["healthy"], result["problems"], result["cluster_name"]) == (True, [], jobs.cluster_name)


def test_a_kubeconfig_outlives_the_controller(jobs, oldest, home):
    path = delivered(jobs.launch("kubeconfig", on=oldest, **DELIVERY))
    assert path == f"{FILES}/admin.kubeconfig"
    for host, command in {KEEPER: f"cat {path}", SERVER: "kubekeel kubeconfig"}.items():
        (home / host).write_text(lab.ssh(host, command).stdout)
        assert oldest.ready_nodes(home, home / host) == {SERVER}


def test_a_join_token_is_made_only_if_it_can_be_delivered(jobs):
    refused = jobs.launch("join_token", fails=True, deliver_host=KEEPER, deliver_dir="/etc")
    assert f"/etc on {KEEPER} is not a directory that the login user can write to" in refused.output
    job = jobs.launch("join_token", **DELIVERY)
    token_id = lab.ssh(KEEPER, f"cat {delivered(job)}").stdout.split(":")[3].partition(".")[0]
    assert job.result["join_token_id"] == token_id
    assert [line.split()[0] for line in job.result["summary"] if " valid " in line] == [token_id]


def test_a_denied_rotation_goes_back_to_the_old_keys(jobs):
    before = trust.fingerprints(SERVER)
    held = jobs.node("sign", **ROTATION)
    assert trust.fingerprints(SERVER)[SERVER] > before[SERVER]
    (denied,) = jobs.awx.nodes["approve"]["failure_nodes"]
    assert jobs.node(denied, held, **ROTATION).result["rotation_phase"] == ""
    assert trust.fingerprints(SERVER) == before


def test_an_approved_rotation_finishes_and_a_relaunch_changes_nothing(jobs):
    before = trust.fingerprints(SERVER)[SERVER]
    held = jobs.node("sign", **ROTATION)
    assert (held.result["rotation_id"], held.result["rotation_phase"]) == ("2027-q1", "sign")
    (new,) = trust.fingerprints(SERVER)[SERVER] - before
    assert trust.fingerprints(SERVER)[SERVER] == before | {new}

    (approved,) = jobs.awx.nodes["approve"]["success_nodes"]
    done = jobs.node(approved, held, **ROTATION)
    assert (done.result["rotation_id"], done.result["rotation_phase"]) == ("2027-q1", "")
    after = {new} | {each for each in before if not each.startswith("front-proxy-ca=")}
    assert trust.fingerprints(SERVER)[SERVER] == after

    assert changed(jobs.node("sign", **ROTATION).output) == set()
    assert trust.fingerprints(SERVER)[SERVER] == after


def test_rotate_token_moves_to_the_credentials_new_token(jobs):
    old, new = jobs.credential["token"], secrets.token_hex(24)
    jobs.credential["new_token"] = new
    jobs.set_up_again(old)
    jobs.launch("rotate_token")
    assert {old, new} & leaks.secrets_of(SERVER) == {new}
    jobs.set_up_again(new, kubekeel_replace_token=True)
    assert jobs.credential == {"token": new}


def test_a_delivered_snapshot_can_be_restored(jobs):
    kubectl("create configmap kept")
    job = jobs.launch("snapshot", **DELIVERY)
    copy, original = delivered(job), job.result["snapshot"]["path"]
    assert (Path(copy).name, lab.ssh(KEEPER, f"head -c 18 {copy}").stdout) == (
        f"{Path(original).name}.age",
        "age-encryption.org",
    )
    assert jobs.launch("verify_backup", restore_from=Path(copy).name, **DELIVERY).result["backup"]["counts"]
    kubectl("delete configmap kept")
    jobs.launch("recover", keel_recover_namespace="default")
    kubectl("delete configmap kept")
    job = jobs.launch("restore", restore_from=Path(copy).name, keel_confirm=jobs.cluster_name, **DELIVERY)
    assert kubectl("get configmap kept -o name") == ["configmap/kept"]
    assert delivered(job) == f"{FILES}/admin.kubeconfig"
