"""Runs on a server. Prints the seconds in which its largest snapshot is sealed for the controller, and is copied."""

import importlib
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, os.path.realpath("/usr/local/bin/kubekeel"))
handover = importlib.import_module("kubekeel._host.store.handover")
disk = importlib.import_module("kubekeel._host.linux.disk").Disk()
snapshot = max(Path("/var/lib/kubekeel/snapshots").glob("*.db"), key=lambda path: path.stat().st_size)

with tempfile.TemporaryDirectory(dir="/root") as folder, snapshot.open("rb") as stream:
    began = time.monotonic()
    with handover.sealing(disk, Path(folder, "sealed"), "any-token-takes-as-long") as copy:
        shutil.copyfileobj(stream, copy)
    print(time.monotonic() - began)
with tempfile.TemporaryDirectory(dir="/root") as folder:
    began = time.monotonic()
    shutil.copy2(snapshot, folder)
    print(time.monotonic() - began)
