"""The hosts' own gRPC library survives what a stopping etcd member can send."""

from harness import lab

PROGRAM = r"""
import socket, sys, threading
sys.path.insert(0, "/usr/local/bin/kubekeel")
from kubekeel._core.errors import UnreachableError
from kubekeel._host.etcd.client import Etcd

def frame(kind, flags, stream, body=b""):
    return len(body).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + body

def answer_without_status(listener):
    connection, _ = listener.accept()
    connection.sendall(frame(4, 0, 0))
    stream = connection.makefile("rb")
    stream.read(24)
    while head := stream.read(9):
        stream.read(int.from_bytes(head[:3], "big"))
        if head[3] == 0:
            # Headers that end the stream, with only "200" in them.
            connection.sendall(frame(1, 5, 1, b"\x88"))

listener = socket.create_server("/run/no-status:1", family=socket.AF_UNIX)
threading.Thread(target=answer_without_status, args=[listener], daemon=True).start()
try:
    Etcd([("unix:/run/no-status", 1)]).read("key")
except UnreachableError as error:
    print(error)
"""


def test_an_answer_without_a_status_is_a_failed_call(cluster):
    assert "failed (No status received)" in lab.ssh("s1", "rm -f /run/no-status:1; python3 -", stdin=PROGRAM).stdout
