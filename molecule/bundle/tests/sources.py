"""Fills the lab's registry and mirror with what a connected controller would find upstream."""

import hashlib
import json
import shutil
import tarfile
from pathlib import Path

import yaml

from harness import lab
from keellab import toolchain

INDEX = "application/vnd.oci.image.index.v1+json"
TEMPLATE = """
apiVersion: v1
kind: Pod
metadata: {name: {{ .Release.Name }}}
spec:
  initContainers: [{name: first, image: "{{ .Values.first }}", command: ["true"]}]
  containers: [{name: main, image: "{{ .Values.main }}", command: [sleep, "9999"]}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: {{ .Release.Name }}-hook, annotations: {helm.sh/hook: pre-install}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "{{ .Values.hook }}", command: ["true"]}]
"""


def name_in(archive):
    with tarfile.open(archive) as opened:
        return json.load(opened.extractfile("manifest.json"))[0]["RepoTags"][0]


class Sources:
    def __init__(self, folder, depot):
        toolchain.install([] if shutil.which("skopeo") else ["skopeo"])
        self.folder, (self.mirror, self.served) = folder, lab.mirror()
        (folder / "ca.crt").write_text(depot.ca)
        self.logins = folder / "logins.json"
        options = [f"--cert-dir={folder}", f"--authfile={self.logins}", f"--username={depot.login['username']}"]
        lab.run("skopeo", "login", *options, "--password-stdin", "depot:5443", stdin=depot.login["password"])
        self.artifacts = Path(json.loads(lab.vars_file().read_text())["keel_artifacts_dir"])
        (self.images,) = self.artifacts.glob("images/*")

    def push(self, source, path):
        options = ["--all", f"--dest-cert-dir={self.folder}", f"--dest-authfile={self.logins}"]
        lab.run("skopeo", "copy", *options, source, f"docker://depot:5443/{path}")

    def push_archive(self, archive, path=""):
        """Without a path, the image goes where a mirror of its registry would have it."""
        self.push(f"docker-archive:{archive}", path or name_in(archive).partition("/")[2])

    def push_list(self, path):
        """Pushes busybox in a list of two architectures, and returns the list's digest."""
        layout = self.folder / "layout"
        for name in ("pause", "busybox"):
            lab.run("skopeo", "copy", f"docker-archive:{self.images}/{name}.tar", f"oci:{layout}:{name}")
        entries = json.loads((layout / "index.json").read_text())["manifests"]
        for entry, architecture in zip(entries, ("s390x", self.images.name), strict=True):
            entry["platform"] = {"os": "linux", "architecture": architecture}
        raw = json.dumps({"schemaVersion": 2, "mediaType": INDEX, "manifests": entries}).encode()
        digest = hashlib.sha256(raw).hexdigest()
        (layout / "blobs/sha256" / digest).write_bytes(raw)
        listed = {"mediaType": INDEX, "digest": f"sha256:{digest}", "size": len(raw)}
        (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [listed]}))
        self.push(f"oci:{layout}", path)
        return listed["digest"]

    def chart(self, name):
        """Returns the folder of a chart, whose archive is then in the mirror's repository."""
        folder = self.folder / name
        (folder / "templates").mkdir(parents=True)
        (folder / "Chart.yaml").write_text(yaml.safe_dump({"apiVersion": "v2", "name": name, "version": "1.0.0"}))
        (folder / "templates/all.yaml").write_text(TEMPLATE)
        lab.run("helm", "package", folder, f"--destination={self.served}/charts")
        lab.run("helm", "repo", "index", self.served / "charts", f"--url={self.mirror}/charts")
        return folder

    def push_chart(self, name):
        options = [f"--ca-file={self.folder}/ca.crt", f"--registry-config={self.logins}"]
        lab.run("helm", "push", self.served / f"charts/{name}-1.0.0.tgz", "oci://depot:5443/charts", *options)
