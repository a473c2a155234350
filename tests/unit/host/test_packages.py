import subprocess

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
