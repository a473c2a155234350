import subprocess
import sys
import venv

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components.proxy import Proxy
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.distributions import supported
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import commands, packages


def test_apt_gets_the_proxy_in_its_environment_and_not_on_its_command_line(monkeypatch):
    calls = []

    def attempt(*argv, env, **_):
        calls.append((argv, env))
        return subprocess.CompletedProcess(argv, 0, "", "")

    monkeypatch.setattr(commands, "attempt", attempt)
    packages.Packages().install(
        supported.family_of("debian 13"), ["runc"], Proxy("http://me:hush@p:3128", ["corp.example"])
    )
    apt = [env for argv, env in calls if argv[0] == "apt-get"]
    assert [(env["http_proxy"], env["no_proxy"]) for env in apt] == [
        ("http://me:hush@p:3128", "localhost,127.0.0.1,corp.example")
    ] * 2
    assert "hush" not in str([argv for argv, _ in calls])


def test_a_package_that_provides_another_counts_for_it(monkeypatch):
    listed = (
        "installed 1.7.27 containerd.io,containerd, runc (= 1.2)\nconfig-files 2.6 haproxy,\ninstalled 1.1 nftables,\n"
    )
    monkeypatch.setattr(commands, "attempt", lambda *argv: subprocess.CompletedProcess(argv, 0, listed, ""))
    found = packages.Packages().installed(
        supported.family_of("debian 13"), ["containerd", "runc", "haproxy", "nftables"]
    )
    assert found == {"containerd": "1.7.27", "runc": "1.7.27", "nftables": "1.1"}


def test_apt_is_asked_again_while_another_holds_its_lists(monkeypatch):
    updates = []

    def attempt(*argv, **_):
        updates.extend(argv[-1:] if argv[-1] == "update" else ())
        is_locked = argv[-1] == "update" and len(updates) < 3
        return subprocess.CompletedProcess(argv, 100 * is_locked, "", "E: Could not get lock /var/lib/apt/lists/lock")

    monkeypatch.setattr(commands, "attempt", attempt)
    monkeypatch.setattr(packages.time, "sleep", lambda _seconds: None)
    packages.Packages().install(supported.family_of("ubuntu 22.04"), ["runc"], Proxy())
    assert len(updates) == 3


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        (None, None),
        ("def safe_load(text): pass", None),
        ("def safe_load(text):\n    while True: pass", "hangs: a trial did not finish within 3 s"),
        ("import _gone", "fails a trial: ModuleNotFoundError: No module named '_gone'"),
        ("import os; os.kill(os.getpid(), 9)", "fails a trial: its process ended with -9"),
    ],
)
def test_a_library_is_tried_in_a_process_of_its_own(tmp_path, monkeypatch, source, fault):
    venv.create(tmp_path, symlinks=True)
    (folder,) = tmp_path.glob("lib/*/site-packages")
    if source:
        (folder / "yaml.py").write_text(source)
    monkeypatch.setattr(layout, "PYTHON", str(tmp_path / "bin/python"))
    monkeypatch.setattr(packages, "_TRIAL_SECONDS", 3 if "True" in str(source) else 60)
    monkeypatch.setattr(sys, "path", [str(folder), *sys.path])
    changed = folder.stat().st_ctime
    assert packages.Packages().broken(["python3-yaml"], changed - 1).get("python3-yaml") == fault
    assert packages.Packages().broken(["python3-yaml"], changed + 3600) == {}


def test_libraries_are_tried_together_and_again_only_after_a_change_or_a_fault(monkeypatch):
    tried, broken, changed = [], set(), [10.5]

    def attempt(*argv, **_):
        tried.append(argv[4:])
        return subprocess.CompletedProcess(argv, len(broken.intersection(argv)), "", "")

    def survey():
        tried.clear()
        return list(packages.Packages().broken(["python3-yaml", "python3-jinja2"], worked_at=1)), len(tried)

    monkeypatch.setattr(commands, "attempt", attempt)
    monkeypatch.setattr(packages, "_libraries_changed", lambda: changed[0])
    assert [survey(), survey()] == [([], 1), ([], 0)]
    broken.add("yaml")
    changed[0] += 1
    assert [survey(), survey()] == [(["python3-yaml"], 3), (["python3-yaml"], 1)]
