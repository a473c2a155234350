from __future__ import annotations

from collections.abc import Sequence

from ..._core.components import units
from ..._core.rules.leftovers import Contents, Image
from . import commands, ctr, pod_network, runtime
from .disk import Disk
from .systemd import Systemd

_PULLED = "containerd.io/distribution.source."
_SECONDS = 600


def _images() -> tuple[Image, ...]:
    disk = Disk()
    root, digests = runtime.root(disk), ctr.images()
    pulled = {row[0] for row in ctr.rows("content") if any(label.startswith(_PULLED) for label in row[-1].split(","))}
    fetched = pulled | {digests.get(name) for name in ctr.names("images", ctr.IS_PINNED)}

    def arrived(digest: str) -> float:
        # ctr rounds a blob's age to weeks. containerd writes the file once, so a later pull leaves its time alone.
        path = ctr.blob(root, digest)
        return disk.info(path).modified if disk.exists(path) else 0

    return tuple(Image(name, digest, arrived(digest), digest in fetched) for name, digest in digests.items())


class ContainerStore:
    def contents(self) -> Contents:
        pods = ctr.names("containers", ctr.CRI_KIND)
        return Contents(
            tuple(name for name in ctr.names("namespaces") if name != ctr.NAMESPACE),
            tuple(pods),
            {row[0]: row[1] for row in ctr.rows("containers") if row[0] not in pods},
            _images(),
        )

    def remove_pods(self) -> None:
        """Each pod's shim ends with its last task, and the shims of other containers run on."""
        commands.attempt("systemctl", "kill", "--signal=KILL", "kubepods.slice")
        pods = ctr.names("containers", ctr.CRI_KIND)
        # Not every container has a task, and only containerd 2 keeps a record and a lease for each sandbox.
        for kind in ("tasks", "sandboxes") if pods else ():
            commands.attempt(*ctr.command(kind, "remove", "--force", *pods), timeout=_SECONDS)
        leases = sorted(set(ctr.names("leases")) & set(pods))
        for kind, names in (("leases", leases), ("containers", ctr.names("containers", ctr.CRI_KIND))):
            if names:
                ctr.run(kind, "delete", *names)

    def remove_images(self, names: Sequence[str]) -> None:
        if names:
            ctr.run("images", "delete", "--sync", *names)

    def stop(self) -> None:
        """Stops containerd and takes the pods' network down. Containers that are no pods go on running."""
        Systemd().act("stop", [units.service(units.CONTAINERD), "kubepods.slice"])
        pod_network.tear_down()
