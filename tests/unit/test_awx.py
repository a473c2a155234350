"""The project in awx/, and what its setup.yml asks of AWX."""

import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import variables
from builders import REPOSITORY

PROJECT = REPOSITORY / "awx"
PLAYBOOKS = sorted(path.stem for path in (REPOSITORY / "playbooks").glob("*.yml"))
TOKEN, NEW_TOKEN = "0123456789abcdef-old", "0123456789abcdef-new"
_STANDIN = runpy.run_path(str(REPOSITORY / "molecule/packaging/tests/awx_standin.py"))
Awx, id_of, questions = _STANDIN["Awx"], _STANDIN["id_of"], _STANDIN["questions"]
STORED = {"production: token": {"token": TOKEN}}

# An answer for each question that has neither a default nor choices.
SAMPLES = {
    "keel_confirm": "production",
    "keel_etcd_version": "3.5.26",
    "keel_join_token_id": "0123456789ab",
    "keel_kubeconfig_groups": "developers, on call",
    "keel_kubeconfig_ttl": "2h",
    "keel_kubeconfig_user": "dev@example.com",
    "keel_kubernetes_version": "v1.34.3",
    "keel_recover_namespace": "shop",
    "keel_nodes": "s1\r\na1\n",
    "keel_revoke": "user:alice\r\nc0123456789abcde\n",
    "keel_rotation_id": "2027-q1",
    "keel_rotation_skip": "a1, a2",
}


@pytest.fixture(scope="module")
def awx(tmp_path_factory):
    return Awx(PROJECT, tmp_path_factory.mktemp("awx"), token=f"{TOKEN}\n")


def all_questions(awx):
    return [each for template in (*awx.templates.values(), awx.workflow) for each in questions(template).values()]


def text_of(playbook):
    """A wrapper, with the parts that it imports."""
    text = (PROJECT / playbook).read_text()
    parts = re.findall(r"import_playbook: ([\w/]+\.yml)", text)
    return text + "".join(text_of((PROJECT / playbook).parent / part) for part in parts)


def test_each_playbook_has_a_wrapper_and_a_template(awx):
    assert sorted(path.stem for path in (PROJECT / "playbooks").glob("*.yml")) == PLAYBOOKS
    assert sorted(awx.templates) == PLAYBOOKS
    for name, template in awx.templates.items():
        text = (PROJECT / template["playbook"]).read_text()
        imported = [play.get("import_playbook", "") for play in yaml.safe_load(text)]
        assert [each for each in imported if each.startswith("kubekeel.")] == [f"kubekeel.cluster.{name}"]
        # AWX takes a file for a playbook only if it has such a line.
        assert re.search(r"^[ -]*(hosts|import_playbook):", text, re.MULTILINE), name


def test_templates_are_unsliced_and_have_the_token(awx):
    (credential,) = awx.made("credential")
    assert credential["inputs"] == {"token": TOKEN}
    assert credential["credential_type"] in [each["name"] for each in awx.made("credential_type")]
    for template in awx.templates.values():
        assert (template["job_slice_count"], template["ask_job_slice_count_on_launch"]) == (1, False)
        ours = [id_of("credentials", "Default", name) for name in ("production-ssh", credential["name"])]
        assert template["credentials"] == list(map(str, ours))
        assert template["inventory"] == str(id_of("inventories", "Default", "production"))


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """A run without the token, and with every setting."""
    teams = [{"name": "operators", "execute": ["site", "workflow"]}, {"name": "security", "approve": True}]
    settings = {"image": "registry.example.com/ee:1", "project_credential": "git", "project_branch": "v2", "forks": 7}
    settings |= {"notifications": ["pager"], "teams": teams}
    given = {f"kubekeel_{name}": value for name, value in settings.items()}
    return Awx(PROJECT, tmp_path_factory.mktemp("awx"), credentials=dict(STORED), **given)


def test_a_later_run_keeps_the_token_and_can_add_an_image(later):
    assert later.made("credential") == []
    (environment,), (project,) = later.made("execution_environment"), later.made("project")
    assert project["default_environment"] == str(id_of("execution_environment", "Default", environment["name"]))


def test_the_settings_give_a_branch_forks_notifications_and_teams(later):
    (project,), pager = later.made("project"), [str(id_of("notification_templates", "Default", "pager"))]
    assert (project["scm_branch"], project["credential"]) == ("v2", str(id_of("credentials", "Default", "git")))
    for template in later.templates.values():
        assert (int(template["forks"]), template["notification_templates_error"]) == (7, pager)
    assert later.workflow["notification_templates_approvals"] == pager
    operators, security = ([str(id_of("teams", "Default", name))] for name in ("operators", "security"))
    assert [
        (each["teams"], each["role"], each.get("job_templates") or each["workflows"]) for each in later.made("role")
    ] == [
        (operators, "execute", ["production: site"]),
        (operators, "execute", [later.workflow["name"]]),
        (security, "approval", [later.workflow["name"]]),
    ]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({}, "KUBEKEEL_TOKEN is empty"),
        ({"token": TOKEN, "kubekeel_inventory": "missing"}, "not exactly one is named 'missing'"),
        (
            {"token": TOKEN, "kubekeel_teams": [{"name": "security", "execute": ["sight"]}]},
            "sight, which is no playbook",
        ),
    ],
)
def test_what_is_missing_is_refused_before_any_change(tmp_path, settings, said):
    refused = Awx(PROJECT, tmp_path, fails=True, **settings)
    assert said in refused.output
    assert refused.calls == []


def test_the_real_modules_take_every_call(awx, later):
    calls = [*awx.calls, *later.calls]
    (wheel,) = (REPOSITORY / ".venv/awx").glob("*.whl")
    command = [sys.executable, Path(__file__).with_name("real_awx.py"), wheel, *{module for module, _ in calls}]
    specs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    def errors(module, arguments):
        spec, rules = specs[module]
        rules = {name: rule for name, rule in rules.items() if name != "supports_check_mode"}
        return ArgumentSpecValidator(spec, **rules).validate(arguments).error_messages

    assert errors("project", {"name": "x", "branch": "main"})
    assert [(module, found) for module, arguments in calls if (found := errors(module, arguments))] == []


def test_credentials_are_secret_and_inject_what_the_collection_accepts(awx):
    for kind in awx.made("credential_type"):
        assert all(field["secret"] for field in kind["inputs"]["fields"])
        assert list(kind["injectors"]) == ["extra_vars"]
    assert awx.injected("kubekeel token", token=TOKEN) == {"keel_token": TOKEN, "keel_new_token": ""}
    assert variables.from_host(awx.injected("kubekeel token", token=TOKEN)) == ({}, [])
    both = awx.injected("kubekeel token", token=TOKEN, new_token=NEW_TOKEN)
    assert both == {"keel_token": TOKEN, "keel_new_token": NEW_TOKEN}
    keys = awx.injected("kubekeel S3", access_key="id", secret_key="secret")
    assert variables.from_host({"keel_s3_url": "s3://bucket", **keys}) == ({"s3_url": "s3://bucket"}, [])
    with pytest.raises(AssertionError):
        awx.injected("kubekeel token", new_token=NEW_TOKEN)


def test_surveys_have_the_form_that_awx_demands(awx):
    for template in (*awx.templates.values(), awx.workflow):
        if template["survey_enabled"]:
            assert set(template["survey_spec"]) == {"name", "description", "spec"}
            assert len(questions(template)) == len(template["survey_spec"]["spec"]) > 0
    for question in all_questions(awx):
        assert question["type"] in ("text", "textarea", "multiplechoice", "multiselect", "integer")
        assert question["question_name"]
        assert type(question["required"]) is bool
        assert ("choices" in question) == question["type"].startswith("multi")
        assert all(type(choice) is str for choice in question.get("choices", ()))
        if "default" in question:
            # AWX's API demands an answer to a required question, even if it has a default.
            assert not question["required"]
            assert type(question["default"]) is (int if question["type"] == "integer" else str)
            assert question["default"] in question.get("choices", [question["default"]])


def test_the_collection_accepts_every_question_and_choice(awx):
    for question in all_questions(awx):
        name = question["variable"]
        if name.startswith(variables.PREFIX):
            answers = question.get("choices") or [question.get("default") or SAMPLES[name]]
            for answer in [*answers, *([answers] if question["type"] == "multiselect" else [])]:
                found, problems = variables.from_host({name: answer})
                # A secret would be missing here, and must not be asked for: job details show the answers.
                assert (list(found), problems) == ([name.removeprefix(variables.PREFIX)], [])
            if not question["required"]:
                assert variables.from_host({name: [] if question["type"] == "multiselect" else ""})[1] == []


def test_a_wrapper_reads_the_other_questions_and_sets_only_real_variables(awx):
    for template in awx.templates.values():
        text = text_of(template["playbook"])
        for name in questions(template):
            assert name.startswith(variables.PREFIX) or name in text, (template["name"], name)
        assert set(re.findall(r"\bkeel_(\w+)", text)) <= {*variables.PARSERS, *variables.SECRET_PARSERS}


def test_the_status_check_is_scheduled_and_asks_nothing(awx):
    (schedule,) = awx.made("schedule")
    assert schedule["unified_job_template"] == awx.templates["status"]["name"]
    assert re.fullmatch(r"DTSTART:\d{8}T\d{6}Z RRULE:FREQ=\w+;INTERVAL=\d+", schedule["rrule"])
    assert awx.job("status") == ("playbooks/status.yml", {})


def test_only_an_approval_leads_to_retire(awx):
    def settings(identifier):
        playbook, given = awx.node_job(identifier, keel_rotation_id="2027-q1")
        found, problems = variables.from_host(given)
        assert (playbook, problems, found["rotation_id"]) == ("playbooks/rotate_ca.yml", [], "2027-q1")
        return found["rotation_until"], found["rotation_rollback"]

    links = [
        (name, outcome, target)
        for name, node in awx.nodes.items()
        for outcome in ("success", "failure", "always")
        for target in node[f"{outcome}_nodes"]
    ]
    assert sorted(links) == [
        ("approve", "failure", "roll_back"),
        ("approve", "success", "retire"),
        ("sign", "success", "approve"),
    ]
    approval = awx.nodes["approve"]
    assert approval["approval_node"]["timeout"] == 0
    assert "unified_job_template" not in approval
    assert {name: settings(name) for name in awx.nodes if name != "approve"} == {
        "sign": ("sign", False),
        "retire": ("retire", False),
        "roll_back": ("retire", True),
    }


def test_a_launch_of_the_workflow_cannot_override_its_nodes(awx):
    asked = questions(awx.workflow)
    assert asked["keel_rotation_id"]["required"]
    assert not {"keel_rotation_until", "keel_rotation_rollback"} & set(asked)
    assert awx.workflow["ask_variables_on_launch"] is False


def test_ansible_builder_accepts_the_execution_environment(tmp_path):
    shutil.copytree(PROJECT, tmp_path / "project")
    command = [Path(sys.executable).with_name("ansible-builder"), "create", "--output-filename=Containerfile"]
    done = subprocess.run(command, cwd=tmp_path / "project", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    context = tmp_path / "project/context"
    assert (context / "_build/requirements.yml").read_text() == (PROJECT / "collections/requirements.yml").read_text()
    assert "openssh-clients" in (context / "_build/bindep.txt").read_text()
    steps = (context / "Containerfile").read_text()
    assert steps.index("install -y git-core") < steps.index("ansible-galaxy collection install")
