"""What awx/setup.yml asks of AWX, and how AWX turns that into a job's variables. The unit tests use it too."""

import json
import os
import subprocess
import sys
import zlib
from pathlib import Path

from jinja2.sandbox import ImmutableSandboxedEnvironment

_MODULES = (
    "credential",
    "credential_type",
    "execution_environment",
    "job_template",
    "project",
    "role",
    "schedule",
    "workflow_job_template",
    "workflow_job_template_node",
)
_PLUGIN = """
import os, runpy
from ansible.plugins.action import ActionBase

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        answer = runpy.run_path(os.environ["AWX_STANDIN"])["answer"]
        return answer(self._task.action.removeprefix("awx.awx."), self._task.args)
"""
_LOOKUP = """
import os, runpy
from ansible.plugins.lookup import LookupBase

class LookupModule(LookupBase):
    def run(self, terms, variables=None, **options):
        return runpy.run_path(os.environ["AWX_STANDIN"])["look_up"](*terms, **options)
"""
ENCRYPTED = "$encrypted$"
# Both organisations have an object of each of these names.
_EXISTING = {
    "inventories": ("production", "staging"),
    "credentials": ("production-ssh", "git"),
    "notification_templates": ("pager",),
    "teams": ("operators", "security"),
}


def id_of(*words):
    return zlib.crc32(repr(words).encode())


def look_up(kind, query_params, return_ids=False):
    """awx.awx.controller_api."""
    name = str(query_params["name"])
    stored = json.loads(Path(os.environ["AWX_STATE"]).read_text())["credentials"] if kind == "credentials" else {}
    holders = ("Other", "Default") if name in _EXISTING[kind] else ("Default",) if name in stored else ()
    found = [
        {"id": id_of(kind, each, name), "name": name, "organization": id_of(each)}
        for each in holders
        if query_params.get("organization__name", each) == each
    ]
    return [str(each["id"]) for each in found] if return_ids else found


def credential(stored, arguments):
    """What awx.awx.credential 24.6.1 and the API do to `stored`, the secret inputs of each credential by name."""
    name, inputs, state = arguments["name"], arguments.get("inputs"), arguments.get("state", "present")
    if state == "exists" and name in stored:
        return {"changed": False}
    if state == "absent":
        return {"changed": stored.pop(name, None) is not None}
    result = {"changed": name not in stored}
    if "copy_from" in arguments:
        # A name that is taken gets only a warning.
        result["copied"] = name not in stored
        if result["copied"] and arguments["copy_from"] not in stored:
            return {"failed": True, "msg": "There is no credential to copy."}
        stored.setdefault(name, stored.get(arguments["copy_from"]))
    before = stored.setdefault(name, {})
    # The module cannot read secrets, so without update_secrets it compares only the fields' names.
    if inputs and (arguments.get("update_secrets", True) or set(inputs) != set(before)):
        # A PATCH replaces all inputs: a field that it leaves out is erased.
        stored[name] = {key: before[key] if value == ENCRYPTED else value for key, value in inputs.items() if value}
        result["changed"] = True
    return result


def answer(module, arguments):
    """Runs inside Ansible, in place of each module."""
    path = Path(os.environ["AWX_STATE"])
    state = json.loads(path.read_text())
    state["calls"].append([module, arguments])
    result = credential(state["credentials"], arguments) if module == "credential" else {}
    kind = "credentials" if module == "credential" else module
    result["id"] = id_of(kind, "Default", str(arguments.get("name")))
    path.write_text(json.dumps(state))
    return result


class Awx:
    """Runs the project's setup.yml against a collection awx.awx that records its arguments and keeps credentials.

    `credentials` are those that AWX has before the run; the attribute has those after it.
    """

    def __init__(self, project, directory, *, token="", credentials=None, fails=False, **settings):
        plugins, state = directory / "ansible_collections/awx/awx/plugins/action", directory / "state.json"
        plugins.mkdir(parents=True, exist_ok=True)
        for module in _MODULES:
            (plugins / f"{module}.py").write_text(_PLUGIN)
        plugins.with_name("lookup").mkdir(exist_ok=True)
        (plugins.with_name("lookup") / "controller_api.py").write_text(_LOOKUP)
        state.write_text(json.dumps({"calls": [], "credentials": credentials or {}}))
        env = {
            **{name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")},
            "ANSIBLE_COLLECTIONS_PATH": str(directory),
            "AWX_STANDIN": __file__,
            "AWX_STATE": str(state),
            "KUBEKEEL_TOKEN": token,
        }
        program = Path(sys.executable).with_name("ansible-playbook")
        command = [program, "-i", "localhost,", "-c", "local", "-e", json.dumps(settings), project / "setup.yml"]
        done = subprocess.run(command, env=env, input="", capture_output=True, text=True, check=False)
        self.output = done.stdout + done.stderr
        assert bool(done.returncode) == fails, self.output
        after = json.loads(state.read_text())
        self.calls, self.credentials = after["calls"], after["credentials"]
        if fails:
            return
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
