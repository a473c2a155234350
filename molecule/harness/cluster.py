"""A lab cluster as an operator meets it: playbooks, kubectl, etcdctl, openssl and systemctl."""

import contextlib
import csv
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from . import lab, silence
from .waiting import wait_for

PKI = "/etc/kubekeel/current/pki"
BALANCER_SOCKET = "/run/kubekeel-lb.sock"
BUSYBOX = "lab.local/busybox:1"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"


def each(hosts, command):
    """The output of a shell command on each host."""
    with ThreadPoolExecutor(len(hosts)) as pool:
        return dict(zip(hosts, pool.map(lambda host: lab.ssh(host, command).stdout, hosts), strict=True))


def pids(*hosts):
    """The main process of every kubekeel unit, by (host, short unit name)."""
    found = {}
    for host, text in each(hosts, "systemctl show -p Id -p MainPID 'kubekeel-*.service'").items():
        for block in filter(None, text.strip().split("\n\n")):
            fields = dict(line.split("=") for line in block.splitlines())
            found[host, fields["Id"].removeprefix("kubekeel-").removesuffix(".service")] = int(fields["MainPID"])
    return found


def restarted(before, after):
    return {key for key in after if before.get(key) != after[key]}


def journal(host, unit):
    return lab.ssh(host, f"journalctl -u kubekeel-{unit} -o cat --no-pager").stdout


def etcdctl(host, arguments):
    return lab.ssh(host, f"kubekeel etcdctl {arguments}").stdout


def etcd_members(host):
    members = json.loads(etcdctl(host, "member list -w json"))["members"]
    assert not any(member.get("isLearner") for member in members)
    return {member["name"]: member["ID"] for member in members}


def stored(host, name):
    return json.loads(lab.ssh(host, f"cat /etc/kubekeel/current/{name}").stdout)


def block(host, rule):
    """Add a firewall rule for what the host sends."""
    chain = "add table ip test; add chain ip test out { type filter hook output priority 0; }"
    lab.ssh(host, f"nft '{chain}; add rule ip test out {rule}'")


def unblock(*hosts):
    each(hosts, "nft delete table ip test")


def is_blank(host):
    return lab.ssh(host, "test -e /var/lib/kubekeel/node.json", check=False).returncode == 1


def ask_balancer(host, command, path=BALANCER_SOCKET):
    program = f"import socket; s = socket.socket(socket.AF_UNIX); s.connect('{path}'); s.send(b'{command}\\n')"
    return lab.ssh(host, "python3 -", stdin=f"{program}; print(s.makefile().read())").stdout.splitlines()


def backends(host, proxy="api", path=BALANCER_SOCKET):
    """The servers that the running HAProxy has, with what it reports of each."""
    rows = csv.DictReader(ask_balancer(host, "show stat -1 4 -1", path))
    return {row["svname"]: row for row in rows if row["# pxname"] == proxy}


def changed(output):
    counts = dict(re.findall(r"^(\S+)\s+: ok=\d+\s+changed=(\d+)", output, re.MULTILINE))
    assert counts, output
    return {host for host, count in counts.items() if int(count)}


def words(output):
    """Ansible may wrap a message."""
    return " ".join(output.split())


class Cluster:
    def __init__(self, scenario):
        self.directory = Path(tempfile.mkdtemp(prefix="kubekeel-test-"))
        self.kubeconfig = lab.kubeconfig(scenario)
        self.inventory = lab.CHECKOUT / "molecule" / scenario / "inventory.yml"
        # What the inventory would set: given to every playbook from now on.
        self.variables = {}
        # A collections path to use in place of this checkout.
        self.collections = None
        self.last_output = ""

    def file(self, content, suffix=".yml"):
        descriptor, name = tempfile.mkstemp(suffix=suffix, dir=self.directory)
        with open(descriptor, "w") as stream:
            stream.write(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))
        return Path(name)

    def inventory_of(self, **groups):
        return self.file({group: {"hosts": dict.fromkeys(hosts.split())} for group, hosts in groups.items()})

    def use(self, **groups):
        self.inventory = self.inventory_of(**groups)

    def _lab_variables(self):
        """The earlier releases use the distribution's containerd unasked, and have no word for it."""
        if not self.collections:
            return lab.vars_file()
        variables = json.loads(lab.vars_file().read_text())
        return self.file({name: value for name, value in variables.items() if name != "keel_containerd_version"})

    def command(self, playbook, *options, inventory=None, **variables):
        """Every run comes from a new, empty controller home."""
        given = self.file({"keel_kubeconfig": str(self.kubeconfig), **self.variables, **variables})
        name = playbook if isinstance(playbook, Path) else f"kubekeel.cluster.{playbook}"
        home = tempfile.mkdtemp(dir=self.directory)
        words = [
            "-i",
            inventory or self.inventory,
            "-e",
            f"@{self._lab_variables()}",
            "-e",
            f"@{given}",
            name,
            *options,
        ]
        other = [f"ANSIBLE_COLLECTIONS_PATH={self.collections}"] if self.collections else []
        return ["env", f"HOME={home}", *other, "ansible-playbook", *map(str, words)]

    def _run(self, playbook, options, variables):
        began = time.monotonic()
        with tempfile.NamedTemporaryFile("r", dir=self.directory, errors="replace") as log:
            command = self.command(playbook, *options, **variables)
            done = lab.run(*command, check=False, env={"ANSIBLE_LOG_PATH": log.name})
            took = f"{time.monotonic() - began:.0f} s, {silence.longest(log.read())}"
        print(f"[{getattr(playbook, 'name', playbook)}: {took}]", end=" ", flush=True)
        self.last_output = output = done.stdout + done.stderr
        assert "Traceback (most recent" not in output, output
        assert "fault in kubekeel" not in output, output
        return done.returncode, output

    def play(self, playbook, *options, **variables):
        status, output = self._run(playbook, options, variables)
        assert status == 0, output
        return output

    def refused(self, playbook, *options, **variables):
        status, output = self._run(playbook, options, variables)
        assert status != 0, output
        return output

    def module(self, host, module, **arguments):
        """One module in an operator's own play. Returns its result, also if it failed."""
        result = self.file("", ".json")
        keywords = {"register": "result", "ignore_errors": True, "no_log": module == "credentials"}
        tasks = [
            {f"kubekeel.cluster.{module}": arguments, **keywords},
            {"copy": {"content": "{{ result | to_json }}", "dest": str(result)}, "delegate_to": "localhost"},
        ]
        playbook = self.file([{"hosts": host, "gather_facts": False, "tasks": tasks}])
        self.play(playbook, inventory=self.inventory_of(some=host))
        return json.loads(result.read_text())

    @contextlib.contextmanager
    def started(self, playbook, *options, **variables):
        """A playbook in the background. Leaving the block kills it, as a controller that dies."""
        log = self.file("", ".log")
        argv = [lab.LAB, "run", *self.command(playbook, *options, **variables)]
        with log.open("w") as stream:
            process = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                env=lab.environment(),
                start_new_session=True,
            )
        process.log = log
        try:
            yield process
        finally:
            if process.poll() is None:
                # Ansible's workers have process groups of their own.
                os.kill(process.pid, signal.SIGSTOP)
                workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
                for pid in (*map(int, workers), process.pid):
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(pid, signal.SIGKILL)
                process.wait()

    def kill_when(self, what, condition, playbook, **variables):
        """Run a playbook until `condition` holds of its output so far, and then kill it."""
        with self.started(playbook, **variables) as run:
            wait_for(what, lambda: run.poll() is not None or condition(run.log.read_text()), 400, interval=0.1)
            assert run.poll() is None, run.log.read_text()

    def kubectl(self, *arguments, on=None, stdin="", check=True, kubeconfig=None):
        server = [f"--server={lab.url(lab.addr(on), 6443)}"] if on else []
        options = [f"--kubeconfig={kubeconfig or self.kubeconfig}", f"--cache-dir={self.directory}/cache", *server]
        done = lab.run("kubectl", *options, "--request-timeout=30s", *arguments, stdin=stdin, check=check)
        return done.stdout if check else done

    def get(self, *arguments, on=None):
        return json.loads(self.kubectl("get", "-o", "json", *arguments, on=on))

    def apply(self, *documents, on=None):
        self.kubectl("apply", "-f", "-", stdin="\n".join(map(json.dumps, documents)), on=on)

    @property
    def name(self):
        return yaml.safe_load(self.kubeconfig.read_text())["users"][0]["name"].removesuffix("-admin")

    @property
    def token(self):
        """The file to which playbooks write the server token by default."""
        return self.kubeconfig.with_name(f"{self.name}.token")

    def ready_nodes(self, on=None):
        return {
            node["metadata"]["name"]
            for node in self.get("nodes", on=on)["items"]
            if any(each["type"] == "Ready" and each["status"] == "True" for each in node["status"]["conditions"])
        }

    def pod(self, name, node, script="sleep 86400", on=None, **labels):
        """Start a pod on a node, and wait until it runs. A drain may take it."""
        container = {"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script]}
        spec = {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [container]}
        metadata = {"name": name, "labels": labels, "annotations": {SAFE_TO_EVICT: "true"}}
        document = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        # A new cluster's default service account comes a moment after its API.
        wait_for(f"the pod {name} to be accepted", lambda: self.apply(document, on=on) is None)
        wait_for(f"the pod {name} to run", lambda: self.get("pod", name, on=on)["status"]["phase"] == "Running", 120)

    def check_network(self, name, servers, client, on=None, *, by_name=True):
        """A pod on `client` reaches a pod on each of `servers` through a Service."""
        for node in servers:
            serve = f"mkdir /tmp/www; echo {node} >/tmp/www/index.html; httpd -f -p 8080 -h /tmp/www"
            self.pod(f"{name}-{node}", node, serve, on=on, app=name)
        spec = {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]}
        self.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}, on=on)
        self.pod(f"{name}-client", client, on=on)
        host = f"{name}.default.svc.cluster.local" if by_name else self.get("service", name, on=on)["spec"]["clusterIP"]
        ask = f"for i in $(seq 30); do curl -sS -m 3 http://{host}/ || exit 1; done"

        def answered():
            return set(self.kubectl("exec", f"{name}-client", "--", "sh", "-c", ask, on=on).split()) == set(servers)

        wait_for(f"answers from {servers} through the Service", answered, 120)

    def guarded_pod(self, node):
        """The Deployment `guarded`, whose disruption budget allows no eviction."""
        labels = {"app": "guarded"}
        pod = {
            "nodeName": node,
            "terminationGracePeriodSeconds": 0,
            "containers": [{"name": "main", "image": BUSYBOX, "command": ["sleep", "9999"]}],
        }
        selector, metadata = {"matchLabels": labels}, {"name": "guarded"}
        self.apply(
            {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "metadata": metadata,
                "spec": {"selector": selector, "template": {"metadata": {"labels": labels}, "spec": pod}},
            },
            {
                "apiVersion": "policy/v1",
                "kind": "PodDisruptionBudget",
                "metadata": metadata,
                "spec": {"selector": selector, "minAvailable": 1},
            },
        )
        self.kubectl("rollout", "status", "deployment/guarded")

    def remove_pods(self, on=None):
        self.kubectl("delete", "pods", "--all", "--force", "--wait=false", on=on)
