"""Each phase of an upgrade, and each way back, is an operation of its own, so that faults strike in all of them."""

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from fakes import kube

from .operations import Operation


def _next_patch(version):
    minor, _, patch = version.rpartition(".")
    return f"{minor}.{int(patch) + 4}"


def _minor(version):
    return int(version.split(".")[1])


class Upgrade(Operation):
    writes, tolerates_company = 1500, False

    def __init__(self, cluster, promises):
        super().__init__(cluster, promises)
        self.old = self._versions()
        self.new = {
            "kubernetes_version": f"1.{_minor(self.old['kubernetes_version']) + 1}.3",
            "etcd_version": _next_patch(self.old["etcd_version"]),
        }
        self.set_up()

    def _versions(self):
        versions = self.cluster.record.versions
        return {"kubernetes_version": versions.kubernetes, "etcd_version": versions.etcd}

    def set_up(self):
        """No fault strikes yet."""

    def hold(self):
        self.cluster.run(**self.new, upgrade_until="trial").upgrade()

    def run(self):
        self.cluster.run(**self.new).upgrade()

    def mend(self, message):
        self.cluster.run(kubernetes_version=None, etcd_version=None).site()

    def check_runs(self, versions, control_plane=None):
        cluster, kubernetes = self.cluster, versions["kubernetes_version"]
        cluster.settings.update(versions)
        assert self._versions() == versions
        assert {each.version for each in cluster.serving(units.DATASTORE)} == {versions["etcd_version"]}
        servers = {(each.version, kube.runs_as(each)) for each in cluster.serving(units.APISERVER)}
        assert servers == {(control_plane or kubernetes, _minor(kubernetes))}
        kubelets = {each["status"]["nodeInfo"]["kubeletVersion"] for each in cluster.api.items("/api/v1/nodes")}
        assert kubelets == {f"v{kubernetes}"}
        assert cluster.record.upgrade.is_under_way == bool(control_plane)

    def check(self):
        self.check_runs(self.new)


class Trial(Upgrade):
    writes = 500

    def run(self):
        self.hold()

    def check(self):
        self.check_runs(self.old, self.new["kubernetes_version"])


class EndOfTrial(Upgrade):
    writes = 700

    def set_up(self):
        self.hold()


class EtcdAfterTrial(Upgrade):
    writes = 700

    def set_up(self):
        if self.old["etcd_version"].startswith("3.5."):
            self.cluster.run(kubernetes_version=None, etcd_version="3.5.45").upgrade()
            self.new["etcd_version"] = "3.6.16"
        self.hold()


class Rollback(Upgrade):
    writes = 400

    def set_up(self):
        self.hold()

    def run(self):
        run = self.cluster.run(**self.new, upgrade_rollback=True).upgrade()
        if run.results["upgrade"]["behind"]:
            raise KeelError(run.said)

    def check(self):
        self.check_runs(self.old)


class PatchRollback(Rollback):
    writes = 700

    def set_up(self):
        self.new["kubernetes_version"] = _next_patch(self.old["kubernetes_version"])
        self.cluster.run(**self.new).upgrade()


class FailedTrial(Upgrade):
    """The new scheduler is healthy and does nothing, so only the cluster's gate can tell."""

    writes = 800

    def set_up(self):
        self.cluster.settings["scheduler_args"] = f"{kube.IDLE_FLAG}={self.new['kubernetes_version']}"
        self.cluster.run().site()

    def run(self):
        try:
            super().run()
        except KeelError as error:
            if not ("is back at" in str(error) and "the scheduler has not acted" in str(error)):
                raise
        else:
            raise AssertionError("The trial has passed.")

    def check(self):
        self.check_runs(self.old)
        self.cluster.settings["scheduler_args"] = ""


KINDS = (Upgrade, Trial, EndOfTrial, EtcdAfterTrial, Rollback, PatchRollback, FailedTrial)


def any_kind(cluster, promises):
    return cluster.world.random.choice(KINDS)(cluster, promises)
