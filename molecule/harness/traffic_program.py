"""Runs on a lab host, and sends or answers traffic from inside its pods' networks. It reads a JSON job as an argument.

The lab's kernel has no SCTP sockets, so this writes the first two packets of an association itself.
"""

import contextlib
import ctypes
import glob
import json
import os
import random
import resource
import selectors
import socket
import struct
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

SCTP, INIT, INIT_ACK = 132, 1, 2
WORD = b"pod-payload-in-the-clear"


def namespaces():
    found = {}
    for path in glob.glob("/var/lib/cni/results/kubekeel-*"):
        with contextlib.suppress(OSError, ValueError), open(path) as stream:
            result = json.load(stream)["result"]
            netns = result["interfaces"][-1]["sandbox"]
            found.update({each["address"].partition("/")[0]: netns for each in result["ips"] if os.path.exists(netns)})
    return found


def within(netns, work):
    """Sockets stay in the network in which they were made."""

    def enter():
        if netns:
            with open(netns) as handle:
                assert ctypes.CDLL(None).setns(handle.fileno(), 0) == 0
        return work()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(enter).result()


def new_socket(ip, protocol):
    kind = {"TCP": (socket.SOCK_STREAM, 0), "UDP": (socket.SOCK_DGRAM, 0), "SCTP": (socket.SOCK_RAW, SCTP)}[protocol]
    return socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET, *kind)


def sctp_packet(source, target, tag, chunk, own_tag):
    def packet(checksum):
        return struct.pack("!HHI", source, target, tag) + checksum + body

    body, crc = struct.pack("!BBHIIHHI", chunk, 0, 20, own_tag, 65535, 1, 1, 1), 0xFFFFFFFF
    for byte in packet(bytes(4)):
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return packet(struct.pack("<I", crc ^ 0xFFFFFFFF))


def read_sctp(channel):
    data, sender = channel.recvfrom(256)
    data = data[20:] if channel.family == socket.AF_INET else data
    return sender[0], *struct.unpack_from("!HH8xB3xI", data)


def echo(connection):
    with connection, contextlib.suppress(OSError):
        while data := connection.recv(65536):
            connection.sendall(data)


def serve(addresses, ports):
    known, ready = namespaces(), selectors.DefaultSelector()

    def listen(ip):
        for protocol, port in (("SCTP", 0), *((protocol, port) for protocol in ("TCP", "UDP") for port in ports)):
            channel = new_socket(ip, protocol)
            channel.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            channel.bind((ip, port))
            if protocol == "TCP":
                channel.listen(1024)
            ready.register(channel, selectors.EVENT_READ, protocol)

    for ip in addresses:
        within(known.get(ip), lambda ip=ip: listen(ip))
    while True:
        for key, _ in ready.select():
            channel = key.fileobj
            with contextlib.suppress(OSError):
                if key.data == "TCP":
                    threading.Thread(target=echo, args=(channel.accept()[0],), daemon=True).start()
                elif key.data == "UDP":
                    channel.sendto(*channel.recvfrom(65536))
                else:
                    sender, source, target, chunk, tag = read_sctp(channel)
                    if chunk == INIT and target in ports:
                        channel.sendto(sctp_packet(target, source, tag, INIT_ACK, 1), (sender, 0))


def probe(probes, seconds):
    """Each probe is a source, a target, a protocol and a port. Returns those that were answered."""
    known, ready, answered, associations, datagrams = namespaces(), selectors.DefaultSelector(), [], {}, []
    own_ports = iter(random.sample(range(10000, 60000), len(probes)))

    def start(source):
        raw = new_socket(source, "SCTP")
        ready.register(raw, selectors.EVENT_READ)
        for each in (each for each in probes if each[0] == source):
            _, target, protocol, port = each
            if protocol == "SCTP":
                associations[own := next(own_ports)] = each
                datagrams.append((raw, sctp_packet(own, port, 0, INIT, own), (target, 0), each))
                continue
            channel = new_socket(target, protocol)
            channel.setblocking(False)
            if channel.connect_ex((target, port)) in (0, 115):
                ready.register(channel, selectors.EVENT_WRITE if protocol == "TCP" else selectors.EVENT_READ, each)
                datagrams.extend([(channel, WORD, (target, port), each)] * (protocol == "UDP"))

    for source in {each[0] for each in probes}:
        within(known.get(source), lambda source=source: start(source))
    # A busy host loses a datagram now and then, so those without an answer are sent once more.
    for _ in range(2):
        deadline = time.monotonic() + seconds / 2
        for channel, data, to, _ in [each for each in datagrams if each[3] not in answered]:
            with contextlib.suppress(OSError):
                channel.sendto(data, to)
        while len(answered) < len(probes) and (left := deadline - time.monotonic()) > 0:
            for key, _ in ready.select(left):
                if key.data is None:
                    _, _, own, chunk, _ = read_sctp(key.fileobj)
                    answered += [associations.pop(own)] if chunk == INIT_ACK and own in associations else []
                    continue
                ready.unregister(key.fileobj)
                answered += [] if key.fileobj.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) else [key.data]
    return answered


def steady(source, target, port, size):
    """Sends a datagram every 10 ms until its input ends, beside one TCP connection that must last."""
    udp, tcp = within(namespaces().get(source), lambda: [new_socket(target, each) for each in ("UDP", "TCP")])
    udp.connect((target, port))
    tcp.settimeout(0.5)
    is_connected, done = not tcp.connect_ex((target, port)), threading.Event()
    threading.Thread(target=lambda: (sys.stdin.read(), done.set())).start()
    udp.setblocking(False)
    print("ready", flush=True)
    last, gap, sent, answers, deadline = time.monotonic(), 0, 0, 0, time.monotonic() + 1800
    while not done.wait(0.01) and time.monotonic() < deadline:
        sent += 1
        with contextlib.suppress(OSError):
            udp.send(WORD.ljust(size))
            while udp.recv(65536):
                answers, gap, last = answers + 1, max(gap, time.monotonic() - last), time.monotonic()
    gap, lasts = max(gap, time.monotonic() - last), False
    tcp.settimeout(5)
    with contextlib.suppress(OSError):
        tcp.sendall(WORD * 1000)
        lasts = is_connected and tcp.makefile("rb").read(len(WORD) * 1000) == WORD * 1000
    return {"gap": gap, "sent": sent, "answers": answers, "connection_lasts": lasts}


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (16384, 16384))
    job = json.loads(sys.argv[2] if sys.argv[2:] else sys.stdin.read())
    print(json.dumps({"serve": serve, "probe": probe, "steady": steady}[sys.argv[1]](*job)))
