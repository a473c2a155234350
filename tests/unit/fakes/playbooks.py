"""The real playbooks on fake hosts. Only the action plugins' work with the controller's files is imitated."""

import functools
import hashlib
import io
import types
import zipfile

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs.variables import normalise
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import roles, tokens
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.survey import InventoryHost, Survey
from ansible_collections.kubekeel.cluster.plugins.module_utils._node import requests
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import (
    _lacking,
    _node_package,
    _planning,
    _questions,
    _run,
    _surveying,
    operations,
)
from builders import REPOSITORY

from .engine import Engine, Failure
from .world import Killed

PACKAGE = _node_package.path()
_GROUPS = {roles.ETCD: "etcd", roles.CONTROL_PLANE: "kube_control_plane", roles.WORKER: "kube_node"}
_FILE = "/a/file.db"
_TEMPLAR = types.SimpleNamespace(template=lambda value: value)


@functools.cache
def _package():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("__main__.py", "pass")
    return stream.getvalue()


def shipment(machine):
    machine.disk.put("/tmp/upload", _package())
    upload = {"source": "/tmp/upload", "sha256": hashlib.sha256(_package()).hexdigest()}
    return {"package": PACKAGE, "uploads": {PACKAGE: upload}}


class RunState(dict):
    def get(self, kind, about=""):
        return super().get((kind, about))

    def put(self, value, about=""):
        self[type(value), about] = value


class Run(Engine):
    """One `ansible-playbook`. It raises the error of the first host that failed."""

    def __init__(self, world, inventory, after_task, *, check_mode=False, limit=None, **settings):
        """`inventory` has each host's roles, in words. `settings` are the variables, without `keel_`."""
        super().__init__([name for name in inventory if name in (limit or inventory)])
        self.world, self.check_mode, self.after_task, self.killed = world, check_mode, after_task, False
        self.changes, self.warnings = {name: [] for name in inventory}, []
        # Each module's last result, and the file that is on its way between the controller and a host.
        self.results, self._carried, self._state = {}, None, RunState()
        keys = {"s3_access_key": "access", "s3_secret_key": "secret"} if settings.get("s3_url") else {}
        self.settings = {
            name: value for name, value in {**keys, **settings}.items() if (name, value) != ("token", None)
        }
        self._groups = {
            name: [_GROUPS[role] for role in roles.expand(words.split())] for name, words in inventory.items()
        }

    def kill(self):
        self.killed = True
        for process in self.world.processes:
            process.dead |= process.run is self

    def _execute(self, name, module, arguments, check_mode):
        machine = self.world.machines[name]
        if self.killed:
            raise Killed
        if not machine.is_on:
            raise KeelError(f"{name} is unreachable")
        outcome = machine.module(module, check_mode=check_mode, run=self, **arguments)
        self.changes[name] += map(str, outcome.changes)
        self.warnings += outcome.warnings
        if self.after_task:
            self.after_task(module, outcome)
        self.results[module] = outcome.values
        return outcome

    def task(self, name, module, **arguments):
        return self._execute(name, module, arguments, self.check_mode).values

    def host_variables(self, host):
        return self._by_host[host] if host else self._shared

    def lookup(self, variables, terms):
        return _questions.answer(_run.Run(variables, _TEMPLAR, self._state), terms)

    def together(self, jobs):
        return self.world.together(jobs) if jobs[1:] else jobs[0]()

    def _as_action_plugin(self, machine, module, given):
        if module == "prepare":
            node = given.get("survey") or machine.module("node_info").values["node"]
            survey, stated = formats.build(Survey, node, "The survey"), normalise(given["settings"])
            host = InventoryHost("", roles.expand(given["roles"] or ["server"]), stated, survey=survey)
            return {**given, "settings": _lacking.on(host).settings, "shipment": shipment(machine)}
        if (module, given.get("state")) == ("upgrade_check", "tried"):
            return {**given, "folder": "/tmp"}
        if module == "credentials":
            digest = given.get("token") and tokens.digest(tokens.parse(given["token"]).secret)
            is_written = "server_token_dest" in given or ("default_token_dest" in given and not digest)
            return {
                **given,
                "kubeconfig": False,
                "server_token": given.get("server_token", False) or is_written,
                "token_digest": digest,
                "token_is_known": is_written,
            }
        if module == "snapshot" and "dest" in given:
            return {**given, "handover": "/tmp"}
        if (module, given.get("state")) == ("snapshot_move", "offered"):
            return {**given, "transit": "/tmp", "transit_key": "key"}
        if (module, given.get("state")) == ("snapshot_move", "received"):
            machine.disk.put("/tmp/snapshot", self._carried[given["offer"]["name"]])
            return {**given, "transit": "/tmp/snapshot", "transit_key": "key"}
        if "token_file" in given:
            given = {**given, "other_tokens": "\n".join(reversed(self.world.token_files))}
            if given["snapshot"] == _FILE:
                machine.disk.put("/tmp/snapshot", self._carried[None])
                given["upload"] = "/tmp/snapshot"
        return given

    def _module(self, module, task, target, given):
        machine = self.world.machines[target]
        try:
            given = self._as_action_plugin(machine, module, given)
            outcome = self._execute(target, module, given, task.get("check_mode", self.check_mode))
        except (KeelError, OSError, Killed) as error:
            if self.killed:
                raise Killed from None
            if task.get("failed_when", True):
                raise Failure from error
            return {"msg": str(error) or "killed"}
        if "default_token_dest" in given and outcome.values.get("token_unexported") and not given["token_is_known"]:
            return self._module(module, task, target, {**given, "token": None})
        if given.get("token_is_known") and not self.check_mode:
            self.world.token_files[outcome.values["server_token"]] = None
        if "handover" in outcome.values:
            data = machine.disk.node(outcome.values["handover"]).data
            self._carried = {**(self._carried or {}), given.get("snapshot"): data}
        return requests.result_of(outcome, diff=False)

    def _node_info(self, target, asked):
        if not self.world.machines[target].is_on:
            raise _surveying.SilentError("timed out")
        return self._module("node_info", {"failed_when": False}, target, asked)

    def act(self, name, arguments, task, variables, target):
        run = _run.Run(variables, _TEMPLAR, self._state)
        if "from_run" in arguments:
            return operations.call_named(arguments["from_run"]).make(
                run, functools.partial(self._module, name, task, target)
            )
        if name == "survey":
            operation, outside = (variables.render(arguments.get(each, "")) for each in ("operation", "host"))
            node_info = functools.partial(self._node_info, target)
            _surveying.survey(run, operations.named(operation), outside, node_info, lambda: self.world.now)
        elif name == "plan":
            self.hosts, operation = _planning.surveyed(run), variables.render(arguments["operation"])
            self.plan = _planning.plan(run, operation, self.hosts, None, lambda _text: None, keep=False)[1]
        elif name == "set_stats":
            self.summary = variables.render(arguments["data"]["kubekeel"])
        elif name == "assert" and not self.summary and not variables.holds(arguments["that"]):
            raise Failure from KeelError(variables.render(arguments["fail_msg"]))
        else:
            assert name in ("assert", "debug"), name
        return {}

    def play(self, playbook, role_options=(), **settings):
        """A summary that fails only for a silent host, or for what `status` has seen, raises nothing."""
        groups = {group: [name for name in self._groups if group in self._groups[name]] for group in _GROUPS.values()}
        given = {f"keel_{name}": value for name, value in {**self.settings, **settings}.items()}
        given.update(role_options)
        self._by_host, self.summary = {}, None
        self._shared = {"groups": {"all": list(self._groups), **groups}, "ansible_check_mode": self.check_mode}
        self._shared["hostvars"] = self._by_host
        for name, own in self._groups.items():
            self._by_host[name] = {**self._shared, **given, "inventory_hostname": name, "group_names": own}
        self.playbook(REPOSITORY / f"playbooks/{playbook}.yml")
        for error in self.failures.values():
            raise error
        if self.summary["failed"] and playbook != "status" and not any(host.silence for host in self.hosts):
            raise KeelError("\n".join(self.summary["summary"]))
        return self

    def site(self):
        return self.play("site")

    def adopt(self):
        return self.play("adopt")

    def upgrade(self):
        return self.play("upgrade")

    def status(self):
        return self.play("status").results["cluster_info"]

    def reset(self):
        return self.play("reset", confirm=self.settings["cluster_name"])

    def remove_node(self, *names):
        return self.play("remove_node", nodes=list(names), confirm=self.settings["cluster_name"])

    def revoke(self, *entries):
        return self.play("revoke", revoke=list(entries))

    def rotate(self, parts=None, new_token=None, **options):
        own = {("token",): "rotate_token", ("encryption",): "rotate_encryption_key"}.get(tuple(parts or ()))
        given = {f"rotation_{name}": value for name, value in options.items()}
        # Unlike keel_rotation_parts, the role's option takes the token together with CAs.
        self.play(own or "rotate_ca", {"cluster_rotation_parts": parts}, new_token=new_token, **given)
        self.rotation = self.results["ca_rotation"]
        if self.rotation["waiting"]:
            raise KeelError("The rotation is not finished.")
        return self

    def snapshot(self):
        """Returns the file."""
        return self.play("snapshot", snapshot_dest="/tmp/a.db", token_dest="/tmp/a.token")._carried[None]

    def _opening(self, playbook, snapshot, **settings):
        """`snapshot` is a file's content, a path on a server, a URL, `latest` or `survivor`."""
        self._carried = {None: snapshot} if isinstance(snapshot, bytes) else None
        return self.play(playbook, snapshot=_FILE if self._carried else snapshot, **settings)

    def restore(self, snapshot):
        return self._opening("restore", snapshot, confirm=self.settings["cluster_name"])

    def verify_backup(self, snapshot="latest"):
        return self._opening("verify_backup", snapshot).results["verify_backup"]

    def recover(self, snapshot, namespace):
        return self._opening("recover", snapshot, recover_namespace=namespace).results["recover"]

    @property
    def said(self):
        return "\n".join(self.summary["summary"])


def killed_at(run, playbook, number, uncounted=()):
    """Kills the run at that write, not counting those of the kinds `uncounted`. Returns whether it had that many."""
    writes = []

    def count(kind):
        writes.extend([] if kind in uncounted else [kind])
        if len(writes) == number:
            run.kill()

    run.world.after_write = count
    try:
        playbook(run)
    except Killed:
        return True
    finally:
        run.world.after_write = None
    return False
