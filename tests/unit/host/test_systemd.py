from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import commands, systemd
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux.disk import Disk

MAPS = """\
55d0-55d1 r-xp 00002000 fe:01 11    /usr/sbin/haproxy.dpkg-new (deleted)
7f00-7f01 r-xp 00026000 fe:01 12    /usr/lib/x86_64-linux-gnu/libc.so.6 (deleted)
7f02-7f03 r-xp 00026000 fe:01 13    /usr/lib/x86_64-linux-gnu/libssl.so.3
7f04-7f05 r--p 00000000 fe:01 14    /usr/lib/locale/locale-archive (deleted)
7f06-7f07 rwxs 00000000 00:01 15    /dev/zero (deleted)
"""


def test_only_replaced_code_makes_a_unit_outdated(monkeypatch):
    shown = "MainPID=0\nActiveState=inactive\nSubState=dead\n\nMainPID=7\nActiveState=active\nSubState=running\n"
    monkeypatch.setattr(commands, "run", lambda *_: shown)
    monkeypatch.setattr(Disk, "read", lambda _self, path: MAPS if path == "/proc/7/maps" else "")
    assert systemd.Systemd().outdated(["stopped", "lb"]) == {
        "lb": ["/usr/lib/x86_64-linux-gnu/libc.so.6", "/usr/sbin/haproxy"]
    }
