from __future__ import annotations

import contextlib
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..._core import layout
from ..._core.components import units
from ..._core.model.stored_settings import ClusterSettings
from . import commands, cri, ctr, files, kernel, layers, leaks, pod_network, runtime, sandboxes
from .disk import Disk
from .systemd import Systemd

# The metrics run the checks twice a minute, which is too often to start a pod.
_TRIAL_HOLDS_SECONDS = 300
_CGROUPS = Path("/sys/fs/cgroup")


def _signal(task: str, signal: str) -> bool:
    """Returns whether the task was running."""
    return not commands.attempt(*ctr.command("tasks", "kill", f"--signal=SIG{signal}", task)).returncode


def _named(*filters: str) -> dict[str, str]:
    """The CRI lists each image by its id too."""
    return {name: digest for name, digest in ctr.images(*filters).items() if not name.startswith("sha256:")}


def _sync() -> None:
    commands.run("sync", "--file-system", runtime.root(Disk()), timeout=900)


def _drop_interrupted_imports() -> None:
    """An import goes on with an unfinished write of the same file name, even if that was of another archive."""
    for reference in ctr.unfinished_writes():
        if reference.startswith("tar-"):
            cri.abort_write(reference)


def _logged_error(subject: str) -> str:
    """Returns containerd's own words, only to be shown."""
    commands.attempt("journalctl", "--sync")
    log = commands.attempt("journalctl", f"--unit={units.service(units.CONTAINERD)}", "--lines=500", "--output=cat")
    errors = [line.partition(' error="')[2] for line in log.stdout.splitlines() if subject in line]
    return next(filter(None, reversed(errors)), "containerd has refused it").replace('\\"', "").rstrip('"')[:500]


@dataclass(frozen=True)
class Trial:
    # These say why the sandbox did not start or end, and what it reached although it is isolated.
    fault: str = ""
    leak: str = ""


def _trial(settings: ClusterSettings) -> Trial:
    # Another network's plugin would look the pod up in the API, which knows nothing of it.
    uid, own_network = str(uuid.uuid4()), settings.cni == "builtin"
    # A broken network may keep a trial's sandbox from ending. No second one is then added to it.
    stuck = cri.remove_trials()
    sandbox = "" if stuck else cri.run_trial(uid, own_network=own_network)
    if not (stuck or sandbox):
        return Trial(_logged_error(uid))
    leak = leaks.of_trial(sandbox, settings) if sandbox and own_network else ""
    return Trial("".join(map(_logged_error, (stuck or cri.remove_trials())[:1])), leak)


class Containers:
    _trial_holds_until = 0.0

    def trial(self, settings: ClusterSettings) -> Trial:
        """Starts and removes a pod's sandbox, as kubelet would."""
        if time.monotonic() < self._trial_holds_until:
            return Trial()
        try:
            found = _trial(settings)
        except OSError as error:
            return Trial(f"containerd does not answer ({error})")
        self._trial_holds_until = time.monotonic() + _TRIAL_HOLDS_SECONDS if found == Trial() else 0
        return found

    def mend_last_images(self, before: float) -> list[str]:
        """Checks the layers that came last before that moment, and returns the images that it has unpacked again.

        `ctr images import` does not sync what it unpacks, and neither does a pull by containerd 1.6.
        """
        # At containerd's first start there is nothing earlier.
        if not layers.has_archive_from(before):
            return []
        found = layers.Layers("recovery")
        found.mend(found.last_before(before))
        if found.mended:
            _sync()
        return sorted(found.mended & self.images())

    def images(self) -> set[str]:
        return set(_named())

    def import_archives(self, paths: Sequence[Path], names: Sequence[str]) -> dict[str, dict[str, int]]:
        """Returns every pinned image, with some of its files' sizes. `names` are the archives' images."""
        before = self.images()
        _drop_interrupted_imports()
        for path in paths:
            ctr.run("images", "import", str(path))
        # Kubelet must not collect these images: there may be no registry to pull them from again.
        for image in (each for each in self.images() if each not in before or each in names):
            ctr.run("images", "label", image, f"{ctr.PINNED}=pinned")
        found, pinned = layers.Layers("import"), _named(ctr.IS_PINNED)
        found.mend([layer for digest in pinned.values() for layer in found.of_image(digest)])
        _sync()
        return {image: found.samples(digest) for image, digest in pinned.items()}

    def end_orphans(self) -> None:
        """With another data directory containerd forgets its containers, and kubelet would start each a second time."""
        commands.attempt("systemctl", "kill", "--signal=KILL", "kubepods.slice")
        for namespace in Disk().glob(layout.NETWORK_NAMESPACES, "cni-*"):
            commands.attempt("ip", "netns", "delete", namespace.name)
        files.remove(Disk(), sandboxes.LEASES)

    def end_sandbox(self, sandbox: str) -> bool:
        """Returns whether the sandbox was running. Kubelet starts its pod again in a new one."""
        return _signal(sandbox, "KILL")

    def gather_strays(self) -> None:
        """With cgroup v1, systemd leaves some processes outside their container's group in the `devices` hierarchy.

        runc looks there, and a containerd that starts would take such a container for dead, and end it.
        """
        for listing in (_CGROUPS / "systemd").glob("kubepods.slice/**/cri-containerd-*.scope/cgroup.procs"):
            twin = _CGROUPS / "devices" / listing.relative_to(_CGROUPS / "systemd")
            # A container may end meanwhile.
            with contextlib.suppress(OSError):
                for pid in listing.read_text().split():
                    twin.write_text(pid)

    def signal_pod(self, name: str, signal: str = "") -> bool:
        """Returns whether a container of the pod runs, and sends it `signal`, if any."""
        wanted = f'labels."io.kubernetes.pod.name"=="{name}",{ctr.CRI_KIND}==container'
        listed = commands.attempt(*ctr.command("containers", "list", "--quiet", wanted)).stdout.split()
        tasks = (line.split() for line in commands.attempt(*ctr.command("tasks", "list")).stdout.splitlines())
        running = [row[0] for row in tasks if row[0] in listed and row[-1] == "RUNNING"]
        for each in running if signal else ():
            _signal(each, signal)
        return bool(running)

    def prepare_kernel(self, families: Sequence[int]) -> None:
        kernel.prepare(families)

    def end_all(self) -> None:
        """Ends containerd, its shims and every container, and takes their network down."""
        containerd = units.service(units.CONTAINERD)
        # Shims outlive containerd in its control group, and systemd signals that only while the unit runs.
        Systemd().act("start", [containerd])
        for unit in ("kubepods.slice", containerd):
            commands.attempt("systemctl", "kill", "--signal=KILL", unit)
        Systemd().act("stop", [containerd, "kubepods.slice"])
        pod_network.tear_down()
