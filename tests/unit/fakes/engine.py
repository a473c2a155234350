"""Runs the collection's own YAML as Ansible's linear strategy does, in one process. It knows only what those use."""

import functools
from collections import ChainMap

import jinja2
import yaml
from builders import REPOSITORY

_JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined)
_JINJA.filters["bool"] = bool
_KEYWORDS = {
    *("name", "vars", "when", "loop", "loop_control", "register", "run_once", "delegate_to", "any_errors_fatal"),
    *("no_log", "failed_when", "changed_when", "check_mode", "ignore_unreachable", "tags"),
}


@functools.cache
def _load(path):
    return yaml.load(path.read_bytes(), yaml.CSafeLoader) if path.exists() else {}


@functools.cache
def _compiled(expression):
    names = {node.name for node in _JINJA.parse(f"{{{{ {expression} }}}}").find_all(jinja2.nodes.Name)}
    return names, _JINJA.compile_expression(expression, undefined_to_none=False)


class Variables(ChainMap):
    """Templates are evaluated when they are read."""

    def __getitem__(self, name):
        return self.render(super().__getitem__(name))

    def get(self, name, default=None):
        return self[name] if name in self else default  # noqa: SIM401

    def evaluate(self, expression):
        names, compiled = _compiled(expression)
        given = {name: self[name] for name in names if name in self}
        return compiled({**given, "lookup": lambda _name, *terms: self["lookup"](self, terms)})

    def render(self, value):
        if isinstance(value, str) and "{{" in value:
            assert value.startswith("{{") and value.count("{{") == 1 and value.endswith("}}"), value
            return self.evaluate(value[2:-2])
        return value

    def holds(self, conditions):
        return all(self.evaluate(each) for each in ([conditions] if isinstance(conditions, str) else conditions))


class Failure(Exception):
    """A task has failed on its host, for the reason that is this exception's cause."""


class Engine:
    """A subclass has `host_variables`, `lookup`, `together`, and `act`, which may raise `Failure`."""

    def __init__(self, hosts):
        self._hosts, self._play_hosts, self._batch = list(hosts), [], []
        self._registered, self._is_over, self.failures = {name: {} for name in hosts}, False, {}

    def _alive(self, hosts):
        return [] if self._is_over else [name for name in hosts if name not in self.failures]

    def _variables(self, scope, host=None):
        play = {
            "lookup": self.lookup,
            "ansible_play_hosts_all": self._play_hosts,
            "ansible_play_hosts": self._alive(self._play_hosts),
            "ansible_play_batch": self._alive(self._batch),
        }
        return Variables(
            scope["vars"], self._registered.get(host, {}), play, self.host_variables(host), scope["defaults"]
        )

    def playbook(self, path, scope=None):
        scope = scope or {"vars": {}, "defaults": {}, "when": []}
        for play in _load(path):
            if "ansible.builtin.import_playbook" in play:
                self.playbook(path.parent / play["ansible.builtin.import_playbook"], self._inside(scope, play))
            elif not self._is_over:
                self._play(play, scope)

    def _play(self, play, scope):
        variables = self._variables(scope)
        pattern = variables.render(play["hosts"])
        self._play_hosts = left = [] if "!all" in pattern else self._hosts if pattern == "all" else list(pattern)
        sizes = variables.render(play.get("serial", "100%"))
        sizes = [len(left) if size == "100%" else size for size in (sizes if isinstance(sizes, list) else [sizes])]
        while left and not self._is_over:
            self._batch, left, sizes = left[: sizes[0]], left[sizes[0] :], sizes[1:] or sizes
            hosts = self._alive(self._batch)
            self._tasks(play["tasks"], {**scope, "is_fatal": play.get("any_errors_fatal")}, hosts)
            lost = len(hosts) - len(self._alive(hosts))
            self._is_over |= lost > 0 and (lost == len(hosts) or "max_fail_percentage" in play)

    @staticmethod
    def _inside(scope, task):
        when = task.get("when", [])
        when = [when] if isinstance(when, str) else when
        return {**scope, "vars": {**scope["vars"], **task.get("vars", {})}, "when": [*scope["when"], *when]}

    def _tasks(self, tasks, scope, hosts):
        for task in tasks:
            if hosts := self._alive(hosts):
                self._task(task, self._inside(scope, task), hosts)

    def _block(self, task, scope, hosts):
        """As in Ansible, `always` runs before a failure ends the play."""
        assert "rescue" not in task
        self._tasks(task["block"], {**scope, "is_fatal": False}, hosts)
        failed = {name: self.failures.pop(name) for name in hosts if name in self.failures}
        self._tasks(task["always"], scope, hosts)
        self.failures.update(failed)
        self._is_over |= bool(failed and scope["is_fatal"])

    def _task(self, task, scope, hosts):
        if "block" in task:
            return self._block(task, scope, hosts)
        (action,) = set(task) - _KEYWORDS
        name, arguments = action.rpartition(".")[2], task[action]
        if name == "import_role":
            role = REPOSITORY / "roles" / arguments["name"].rpartition(".")[2]
            inner = {**scope, "role": role, "defaults": {**scope["defaults"], **_load(role / "defaults/main.yml")}}
            return self._tasks(_load(role / f"tasks/{arguments['tasks_from']}.yml"), inner, hosts)
        if name == "import_tasks":
            return self._tasks(_load(scope["role"] / "tasks" / arguments), scope, hosts)
        if name == "include_tasks":
            for host in hosts:
                for each in self._items(task, scope, host):
                    self._tasks(_load(scope["role"] / "tasks" / arguments), {**each, "when": []}, [host])
            return None
        is_once = self._variables(scope, hosts[0]).render(task.get("run_once"))
        groups = [hosts] if is_once else [[host] for host in hosts]
        self.together([functools.partial(self._run, name, arguments or {}, task, scope, each) for each in groups])
        self._is_over |= self._alive(hosts) != hosts and bool(scope["is_fatal"] or task.get("any_errors_fatal"))
        return None

    def _items(self, task, scope, host):
        """Yields the scope of each turn of the task's loop, or its one scope, if its conditions hold."""
        scopes = [scope]
        if "loop" in task:
            items, name = self._variables(scope, host).render(task["loop"]), task["loop_control"]["loop_var"]
            scopes = [{**scope, "vars": {**scope["vars"], name: item}} for item in items]
        return (each for each in scopes if not each["when"] or self._variables(each, host).holds(each["when"]))

    def _run(self, name, arguments, task, scope, hosts):
        """The first of the hosts runs the task for all."""
        result, results = {"skipped": True}, []
        for each in self._items(task, scope, hosts[0]):
            variables = self._variables(each, hosts[0])
            try:
                result = self.act(name, arguments, task, variables, variables.render(task.get("delegate_to", hosts[0])))
                results.append(result)
            except Failure as failure:
                self.failures.update(dict.fromkeys(hosts, failure.__cause__))
        for host in hosts if "register" in task else ():
            self._registered[host][task["register"]] = {"results": results} if "loop" in task else result
