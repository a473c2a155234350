"""Calls containerd directly for what ctr cannot do, since agents have no gRPC library and may lack crictl."""

from __future__ import annotations

import socket
import struct
from collections.abc import Iterator

from ..._core import layout
from ..._core.network.sandboxes import TRIAL_POD
from . import ctr

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS, _GO_AWAY = 0, 1, 3, 4, 7
_END_STREAM, _END_HEADERS = 1, 4
_SECONDS = 90
_CRI, _CONTENT = "runtime.v1.RuntimeService", "containerd.services.content.v1.Content"
_LABEL = "kubekeel.cluster/trial"
# This sets NamespaceOption.network (field 1, a number) to NODE.
_HOST_NETWORK = b"\x08\x02"


def _field(number: int, *parts: bytes | str) -> bytes:
    """Encodes a string or a message of Protocol Buffers. Ours are all shorter than 16 KiB."""
    body = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    high, low = divmod(len(body), 128)
    return bytes([number << 3 | 2, *([low | 128, high] if high else [low])]) + body


def _leading(message: bytes) -> Iterator[bytes]:
    """Yields each value of field 1, which is a string or a message, and comes first."""
    while message[:1] == _field(1)[:1]:
        end = next(index for index in range(1, len(message)) if message[index] < 128) + 1
        length = sum((byte & 127) << 7 * place for place, byte in enumerate(message[1:end]))
        yield message[end : end + length]
        message = message[end + length :]


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack("!BBI", kind, flags, stream) + payload


def _request(path: str, message: bytes) -> bytes:
    headers = {
        **{":method": "POST", ":scheme": "http", ":authority": "localhost"},
        **{":path": path, "content-type": "application/grpc", "te": "trailers", "containerd-namespace": ctr.NAMESPACE},
    }
    literals = "".join(f"\0{chr(len(name))}{name}{chr(len(value))}{value}" for name, value in headers.items())
    return (
        _PREFACE
        + _frame(_SETTINGS, 0, 0, b"")
        + _frame(_HEADERS, _END_HEADERS, 1, literals.encode())
        + _frame(_DATA, _END_STREAM, 1, struct.pack("!xI", len(message)) + message)
    )


def _call(method: str, message: bytes, service: str = _CRI) -> bytes | None:
    """Returns the answer, or None if the call failed: gRPC then ends the stream without any data."""
    data = b""
    with socket.socket(socket.AF_UNIX) as server, server.makefile("rb") as frames:
        server.settimeout(_SECONDS)
        server.connect(layout.CONTAINERD_SOCKET)
        server.sendall(_request(f"/{service}/{method}", message))
        while len(head := frames.read(9)) == 9:
            kind, flags, payload = head[3], head[4], frames.read(int.from_bytes(head[:3], "big"))
            data += payload if kind == _DATA else b""
            if kind in (_RESET, _GO_AWAY) or (kind == _HEADERS and flags & _END_STREAM):
                break
    return data[5:] if data else None


def abort_write(reference: str) -> None:
    _call("Abort", _field(1, reference), _CONTENT)


def run_trial(uid: str, *, own_network: bool) -> str:
    """Returns the sandbox's id, or "" if it has not started.

    Kubelet ends and removes a sandbox that it does not know, so not even a killed check leaves one behind.
    """
    namespaces = _field(2, _field(1, b"" if own_network else _HOST_NETWORK))
    config = (
        _field(1, _field(1, TRIAL_POD[1]), _field(2, uid), _field(3, TRIAL_POD[0])),
        # Without a name server of its own the sandbox would need the host's resolv.conf.
        _field(4, _field(1, layout.LOOPBACK)),
        _field(6, _field(1, _LABEL), _field(2, "true")),
        _field(8, _field(1, "/kubepods.slice"), namespaces),
    )
    return next(_leading(_call("RunPodSandbox", _field(1, *config)) or b""), b"").decode()


def _trials() -> list[str]:
    listed = _call("ListPodSandbox", _field(1, _field(3, _field(1, _LABEL), _field(2, "true"))))
    return [next(_leading(each)).decode() for each in _leading(listed or b"")]


def remove_container(container: str) -> None:
    _call("RemoveContainer", _field(1, container))


def remove_sandbox(sandbox: str) -> None:
    """The sandbox's containers go with it. Removing also stops it, and each of the two calls runs the CNI plugins."""
    if _call("RemovePodSandbox", _field(1, sandbox)) is None:
        _call("StopPodSandbox", _field(1, sandbox))
        _call("RemovePodSandbox", _field(1, sandbox))


def remove_trials() -> list[str]:
    """Returns the ids of the trials that stay. Kubelet, or another check, may be removing the same ones."""
    found = _trials()
    for _ in range(3):
        for sandbox in found:
            remove_sandbox(sandbox)
        found = found and [each for each in _trials() if each in found]
    return found
