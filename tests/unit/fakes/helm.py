"""Helm, with its releases in the world."""

import contextlib

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote.helm import DIGEST_LABEL

NEWEST = "2.0.0"


class FakeHelm:
    def __init__(self):
        # By name, each one's revisions.
        self.releases, self.fetched = {}, []

    @contextlib.contextmanager
    def session(self, program, settings):
        yield self

    def metadata(self, chart):
        revisions = self.releases.get(chart.name)
        return {**revisions[-1], "revision": len(revisions)} if revisions else {}

    def values(self, chart):
        return self.releases[chart.name][-1]["values"]

    def revisions(self, chart):
        return list(range(1, len(self.releases[chart.name]) + 1))

    def deployed_revision(self, chart):
        return max(
            (at for at, each in enumerate(self.releases[chart.name], 1) if each["status"] == "deployed"), default=0
        )

    def manifest(self, chart, revision):
        return self.releases[chart.name][revision - 1]["values"].get("objects", [])

    def next_manifest(self, chart, path):
        return chart.values.get("objects", [])

    def fetch(self, chart, version):
        if chart.chart == "missing":
            raise KeelError("404")
        self.fetched.append(version)
        return version or NEWEST

    def install(self, chart, path, *, create_namespace):
        if chart.values.get("broken"):
            raise KeelError("timed out")
        release = {"chart": chart.chart, "version": path, "status": "deployed", "values": chart.values}
        self.releases.setdefault(chart.name, []).append({**release, "labels": {DIGEST_LABEL: chart.digest}})

    def roll_back(self, chart, revision):
        self.releases[chart.name].append(self.releases[chart.name][revision - 1])

    def uninstall(self, chart):
        del self.releases[chart.name]
