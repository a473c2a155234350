"""Make this checkout importable as ansible_collections.kubekeel.cluster, wherever it is."""

import atexit
import gc
import os
import shutil
import sys
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, settings

_root = Path(tempfile.mkdtemp(prefix="kubekeel-collections-"))
atexit.register(shutil.rmtree, _root)
_link = _root / "ansible_collections/kubekeel/cluster"
_link.parent.mkdir(parents=True)
_link.symlink_to(Path(__file__).resolve().parents[2])

sys.path.insert(0, str(_root))
# For the processes that tests start.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_root), os.environ.get("PYTHONPATH")]))
os.environ["ANSIBLE_COLLECTIONS_PATH"] = str(_root)
# A playbook generates no token on a CI service's throw-away machine.
for _name in ("CI_DISPOSABLE_ENVIRONMENT", "RUNNER_ENVIRONMENT"):
    os.environ.pop(_name, None)

# The fakes make many small objects and few cycles, so the default spends much time in collections that free nothing.
gc.set_threshold(20_000, 20, 20)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
