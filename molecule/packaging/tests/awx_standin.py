"""What awx/setup.yml asks of AWX, and how AWX turns that into a job's variables. The unit tests use it too."""

import json
import os
import subprocess
import sys
from pathlib import Path

from jinja2.sandbox import ImmutableSandboxedEnvironment

_MODULES = (
    "credential",
    "credential_type",
    "execution_environment",
    "job_template",
    "project",
    "schedule",
    "workflow_job_template",
    "workflow_job_template_node",
)
_RECORDER = """
import json, os
from ansible.plugins.action import ActionBase

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        with open(os.environ["AWX_CALLS"], "a") as stream:
            print(json.dumps([self._task.action.removeprefix("awx.awx."), self._task.args]), file=stream)
        return {}
"""


class Awx:
    """Runs the project's setup.yml against a collection awx.awx that only records its arguments."""

    def __init__(self, project, directory, *, token="", **settings):
        plugins, calls = directory / "ansible_collections/awx/awx/plugins/action", directory / "calls"
        plugins.mkdir(parents=True)
        for module in _MODULES:
            (plugins / f"{module}.py").write_text(_RECORDER)
        env = {
            **{name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")},
            "ANSIBLE_COLLECTIONS_PATH": str(directory),
            "AWX_CALLS": str(calls),
            "KUBEKEEL_TOKEN": token,
        }
        program = Path(sys.executable).with_name("ansible-playbook")
        command = [program, "-i", "localhost,", "-c", "local", "-e", json.dumps(settings), project / "setup.yml"]
        done = subprocess.run(command, env=env, input="", capture_output=True, text=True, check=False)
        self.output = done.stdout + done.stderr
        assert done.returncode == 0, self.output
        self.calls = [json.loads(line) for line in calls.read_text().splitlines()]
        self.templates = {Path(each["playbook"]).stem: each for each in self.made("job_template")}
        (self.workflow,) = self.made("workflow_job_template")
        self.nodes = {}
        for each in self.made("workflow_job_template_node"):
            # A node can link only to nodes that exist.
            assert {*each.get("success_nodes", ()), *each.get("failure_nodes", ())} <= set(self.nodes)
            self.nodes.setdefault(each["identifier"], {}).update(each)

    def made(self, module):
        return [arguments for name, arguments in self.calls if name == module]

    def injected(self, credential_type, **inputs):
        """A credential's variables. A field that was left blank renders as empty text."""
        (kind,) = (each for each in self.made("credential_type") if each["name"] == credential_type)
        assert set(kind["inputs"]["required"]) <= set(inputs) <= {field["id"] for field in kind["inputs"]["fields"]}
        jinja = ImmutableSandboxedEnvironment()
        return {name: jinja.from_string(text).render(inputs) for name, text in kind["injectors"]["extra_vars"].items()}

    def job(self, playbook, **answers):
        """The playbook and variables of a launch from the template's form."""
        template = self.templates[playbook]
        return template["playbook"], _form(template, answers)

    def node_job(self, identifier, artifacts=None, **answers):
        """Likewise for a node of the workflow. `artifacts` are those of the jobs before it."""
        node = self.nodes[identifier]
        (template,) = (each for each in self.templates.values() if each["name"] == node["unified_job_template"])
        asked = questions(template)
        for name, value in node["extra_data"].items():
            _check(asked[name], value)
        defaults = {name: question["default"] for name, question in asked.items() if "default" in question}
        variables = {**defaults, **node["extra_data"], **(artifacts or {}), **_form(self.workflow, answers)}
        assert all(variables.get(name) for name, question in asked.items() if question["required"])
        return template["playbook"], variables


def questions(template):
    return {each["variable"]: each for each in template["survey_spec"]["spec"]} if template["survey_enabled"] else {}


def _check(question, value):
    assert type(value) is {"multiselect": list, "integer": int}.get(question["type"], str), (question, value)
    assert value or not question["required"], question
    if "choices" in question:
        assert set(value if isinstance(value, list) else [value]) <= set(question["choices"]), (question, value)


def _form(template, answers):
    """A question that is left blank still sets its variable."""
    asked = questions(template)
    assert set(answers) <= set(asked)
    blank = {name: each.get("default", [] if each["type"] == "multiselect" else "") for name, each in asked.items()}
    filled = {**blank, **answers}
    for name, value in filled.items():
        _check(asked[name], value)
    return filled
