"""The playbooks' order of steps, without Ansible. The plan and every step are the product's own."""

import functools
import hashlib
import io
import types
import zipfile

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats, layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import roles
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.survey import InventoryHost, Survey
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import planning
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _selection, operations
from ansible_collections.kubekeel.cluster.plugins.plugin_utils.operations.status import absentees

from .world import Killed

PACKAGE = f"{layout.PACKAGES}/0123456789abcdef.pyz"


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


class Run:
    """One `ansible-playbook`. It stops after the first play in which a host fails."""

    def __init__(self, world, inventory, after_task, *, check_mode=False, limit=None, **settings):
        """`inventory` has each host's roles, in words."""
        self.world, self.inventory, self.check_mode, self.limit = world, dict(inventory), check_mode, limit or inventory
        self.token = settings.pop("token", None)
        self.settings, self.killed = variables.normalise(settings), False
        self.mentioned = tuple(name for name in settings if name not in self.settings)
        self.changes, self.warnings = {name: [] for name in inventory}, []
        self.after_task = after_task

    def kill(self):
        self.killed = True
        for process in self.world.processes:
            process.dead |= process.run is self

    def task(self, name, module, **arguments):
        machine = self.world.machines[name]
        if self.killed:
            raise Killed
        if not machine.is_on:
            raise KeelError(f"{name} is unreachable")
        outcome = machine.module(module, check_mode=self.check_mode, run=self, **arguments)
        self.changes[name] += map(str, outcome.changes)
        self.warnings += outcome.warnings
        if self.after_task:
            self.after_task(module, outcome)
        return outcome.values

    def _survey(self, name, kubeadm=False):
        host = InventoryHost(name, roles.expand(self.inventory[name].split()), self.settings, in_run=name in self.limit)
        if not self.world.machines[name].is_on:
            return InventoryHost(name, host.roles, self.settings, silence="timed out", in_run=host.in_run)
        node = self.task(name, "node_info", token=self.token, settings=self.settings, kubeadm=kubeadm)["node"]
        survey = formats.build(Survey, node, "The survey")
        return InventoryHost(
            name, host.roles, self.settings, survey=survey, in_run=host.in_run, mentioned=self.mentioned
        )

    def _plan(self, operation):
        surveyed = [
            operations.named(operation).as_seen(self._survey(name, operation == "adopt")) for name in self.inventory
        ]
        self.plan = operations.named(operation).make_plan(surveyed)
        self.surveyed = surveyed
        self.hosts = [host for host in surveyed if host.in_run and not host.silence]
        self.nodes = [each for each in self.hosts if _selection.is_current(self, each)]

    def _play(self, hosts, work):
        return self.world.together([functools.partial(work, host) for host in hosts])

    def _on_coordinator(self, module, **arguments):
        return self.task(self.plan.coordinator, module, **arguments)

    def _settings(self, host):
        return planning.node_settings(host, self.plan)

    def _prepare(self, host, **versions):
        files = shipment(self.world.machines[host.name])
        self.task(host.name, "prepare", roles=host.roles, settings={**self._settings(host), **versions}, shipment=files)

    def _join(self, host, **arguments):
        return self.task(host.name, "join", **{"urls": list(self.plan.join_urls), **arguments})

    def _configure(self, host, **arguments):
        with_server = any(roles.is_server(each.roles) for each in self.nodes)
        rehearsal = {"shared_settings": True} if with_server else None
        settings = self._settings(host)
        return self._join(
            host, roles=host.roles, follow=True, settings=settings, exclusive=True, rehearsal=rehearsal, **arguments
        )

    def _configure_cluster(self):
        nodes = [{"name": host.name, "roles": host.roles} for host in self.hosts if roles.runs_pods(host.roles)]
        self._on_coordinator("cluster_config", nodes=nodes)

    def _enrol(self, hosts):
        agents = [host.name for host in hosts if not roles.is_server(host.roles)]
        tokens = self._on_coordinator("credentials", server_token=True, join_token=bool(agents), nodes=agents)

        def join(host):
            token = tokens.get("join_token" if host.name in agents else "pinned_server_token")
            urls = tokens.get("join_urls", list(self.plan.join_urls))
            self._configure(host, token=token, urls=urls, epoch=self.plan.epoch)

        self._play(hosts, join)

    def site(self):
        self._plan("site")
        self._play(self.hosts, self._prepare)
        for name in self.plan.claims:
            self.task(name, "claim", founder=self.plan.founder_label)
        for host in (each for each in self.hosts if each.name == self.plan.founder):
            self.task(
                host.name,
                "bootstrap",
                roles=host.roles,
                settings=self._settings(host),
                token=self.token,
                whole_node=False,
            )
        compared = self._play(self.nodes, functools.partial(self._configure, defer=True))
        pending = [
            host
            for host, values in zip(self.nodes, compared, strict=True)
            if values["pending"] or planning.needs_directions(host, self.plan)
        ]
        for host in sorted(pending, key=_selection.turn_order):
            if roles.is_server(host.roles):
                self._configure(host)
        joining = [
            each for each in self.hosts if each not in self.nodes or (each in pending and each.roles == (roles.WORKER,))
        ]
        if joining:
            self._enrol(joining)
        for host in (each for each in self.hosts if each.survey.restore):
            self.task(host.name, "restore", state="finished")
        self._configure_cluster()
        self._play(self.hosts, lambda host: self.task(host.name, "node_check"))
        return self

    def _turn(self, state, host):
        is_agent = not roles.is_server(host.roles)
        tokens = self._on_coordinator("credentials", server_token=True, join_token=is_agent, nodes=[host.node_name])
        token = tokens["join_token" if is_agent else "pinned_server_token"]
        node = {"roles": host.roles, "settings": self._settings(host)}
        self.task(host.name, "adoption", state=state, token=token, urls=list(self.plan.join_urls), **node)

    def _record(self, host, run):
        questions = operations.named("adopt").questions
        holder = questions["etcd_key_holder"](types.SimpleNamespace(**vars(run), require_host=lambda: host))
        key = self.task(holder, "adoption", state="etcd_key") if holder else {}
        node = {"roles": host.roles, "settings": self._settings(host)}
        self.task(host.name, "adoption", state="recorded", cluster=questions["adoption_cluster"](run), **key, **node)

    def adopt(self):
        self._plan("adopt")
        run = types.SimpleNamespace(plan=self.plan, all=self.hosts, reachable=self.hosts, check_mode=self.check_mode)

        def step(*states):
            return lambda host: [self.task(host.name, "adoption", state=state) for state in states]

        plays = [
            *(("unprepared", self._prepare), ("expired", step("renewed"))),
            ("recorder", functools.partial(self._record, run=run)),
            ("servers", functools.partial(self._turn, "server")),
            ("fencer", step("fenced")),
            ("nodes", functools.partial(self._turn, "node")),
            *(("finisher", step("committed")), ("finishing", self._join)),
            *(("finisher", step("encrypted")), ("finishing", self._join)),
            *(("finisher", lambda _host: self._configure_cluster()), ("finishing", step("retired"))),
            *(("touched", step("node_undone")), ("touched servers", step("server_undone"))),
            *(("forgetting", step("forgotten")), ("eraser", step("erased", "forgotten"))),
        ]
        for kind, work in plays:
            chosen = operations.named("adopt").selections[f"adoption_{kind.split()[0]}"](run)
            for host in sorted(chosen, key=lambda host: not roles.is_server(host.roles)):
                if roles.is_server(host.roles) or " " not in kind:
                    work(host)
        return self

    def status(self):
        self._plan("status")
        joined = [host for host in self.hosts if host.joined]
        surveyed = [self.task(host.name, "node_info", checks=True, wait=True)["node"]["membership"] for host in joined]
        return self._on_coordinator("cluster_info", surveyed=surveyed, absent=absentees(self.surveyed), unasked=[])

    def reset(self):
        self.settings = {**self.settings, "confirm": self.settings["cluster_name"]}
        self._plan("reset")
        self._play(self.hosts, self._reset)

    def _reset(self, host, **arguments):
        confirm = host.membership.cluster_id if host.is_stranded else self.settings["confirm"]
        self.task(host.name, "reset", confirm=confirm, **arguments)

    def rotate(self, **arguments):
        self._plan("operate")
        self.rotation = self._on_coordinator("ca_rotation", **arguments)
        nodes = {host.name: host for host in self.nodes}
        for _ in range(4):
            waiting = [nodes[name] for name in self.rotation["waiting"] if name in nodes]
            for host in (each for each in waiting if roles.is_server(each.roles)):
                self._join(host)
            self._play([each for each in waiting if not roles.is_server(each.roles)], self._join)
            if self.rotation["waiting"]:
                self.rotation = self._on_coordinator("ca_rotation", **arguments, start=False)
        if self.rotation["waiting"]:
            raise KeelError("The rotation is not finished.")
        self._play(self.nodes, functools.partial(self._join, rehearsal=self.rotation.get("rehearsal")))
        return self

    def remove_node(self, *names):
        self.settings = {**self.settings, "nodes": list(names), "confirm": self.settings["cluster_name"]}
        self._plan("remove_node")
        nodes = [{"name": name, "listed": True} for name in names]
        leaving = [host for host in self.hosts if host.name in names]
        self._on_coordinator("removal", nodes=nodes, state="drained")
        for host in (each for each in leaving if roles.is_server(each.roles)):
            self._reset(host, state="leaving")
        self._on_coordinator("removal", nodes=nodes)
        self._play(leaving, self._reset)
        return self

    def upgrade(self):
        self._plan("upgrade")
        target, arguments = (
            self.plan.versions,
            {"settings": self.plan.shared, "nodes": [each.name for each in self.hosts]},
        )
        self._play(self.nodes, self._prepare)
        self._on_coordinator("upgrade", state="started", **arguments)
        for host in self.nodes:
            now = host.membership
            if now.node.has_etcd and (now.on_trial or now.running.etcd != target.etcd):
                self._join(host, component="etcd", version=target.etcd)
        for host in self.nodes:
            now = host.membership
            if now.node.is_server and (now.on_trial or now.running.kubernetes != target.kubernetes):
                self._join(host, component="control_plane", version=target.kubernetes)
        self.upgraded = self._on_coordinator("upgrade", state="recorded", **arguments)
        for host in [] if self.upgraded["behind"] else self.nodes:
            now = host.membership
            if now.node.runs_pods and (
                now.on_trial or (now.kubelet_version, now.runtime) != (target.kubernetes, host.runtime)
            ):
                self._on_coordinator("maintenance", node=host.name, state="started", pods_only=True)
                self._join(host, component="kubelet", version=target.kubernetes, runtime=host.runtime)
                self._on_coordinator("maintenance", node=host.name, state="ended")
        self._play(self.nodes, functools.partial(self._join, rehearsal=self.upgraded.get("rehearsal")))
        self._configure_cluster()
        return self

    def snapshot(self):
        """Returns the file."""
        self._plan("operate")
        known = self._on_coordinator("credentials", server_token=True, token_is_known=True)["known_token_id"]
        taken = self._on_coordinator("snapshot", handover="/tmp", known_token_id=known)
        return self.world.machines[self.plan.coordinator].disk.node(taken["handover"]).data

    def restore(self, snapshot):
        """From a file's content, a URL, `latest` or `survivor`."""
        is_file = isinstance(snapshot, bytes)
        source, confirm = "/a/file.db" if is_file else snapshot, self.settings["cluster_name"]
        self.settings = {**self.settings, "snapshot": source, "confirm": confirm}
        self._plan("restore")
        able = [host for host in self.hosts if host.name == self.plan.founder or not self.plan.founder]
        if not self.plan.founder:
            able = [host for host in able if host.membership.node.has_etcd]
            progress = {host.name: self.task(host.name, "restore", state="examined") for host in able}
            able.sort(key=lambda host: (progress[host.name]["epoch"], progress[host.name]["revision"]), reverse=True)
        first = able[0]
        self._prepare(first)
        self.world.machines[first.name].disk.put("/tmp/snapshot", snapshot)
        staged = self.task(
            first.name,
            "restore",
            state="staged",
            snapshot=source,
            upload="/tmp/snapshot" if is_file else "",
            settings=self.settings,
            confirm=confirm,
            cluster_id=self.plan.cluster_id,
            epoch=self.plan.epoch,
            nodes=[host.name for host in self.hosts],
            token=self.token,
            s3_access_key="access",
            s3_secret_key="secret",
        )
        self._play(self.hosts, functools.partial(self._prepare, **staged["versions"]))
        servers = [host for host in self.hosts if roles.is_server(host.roles)]
        self._play(servers, lambda host: self.task(host.name, "restore", state="stopped", epoch=staged["epoch"]))
        self.task(first.name, "restore", state="started", roles=first.roles, settings=self._settings(first))
        return self if self.check_mode else self.site()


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
