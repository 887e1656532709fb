"""A capture of the TCP traffic that crosses any node of the lab. Loopback is left out."""

import contextlib
import selectors
import socket
import struct
import threading
from collections import defaultdict
from dataclasses import dataclass, field

_EVERY_PROTOCOL, _IPV4 = 0x0003, 0x0800
_SOL_PACKET, _PACKET_STATISTICS, _SO_RCVBUFFORCE = 263, 6, 33
_BUFFER_BYTES = 256 << 20
_SYN, _ACK = 0x02, 0x10


@dataclass
class Connection:
    """One attempt to connect, with every address that it had before and after a Service's translation."""

    sources: set[str] = field(default_factory=set)
    destinations: set[tuple[str, int]] = field(default_factory=set)


class Capture:
    """Read it after the block of `capturing` has ended."""

    def __init__(self):
        self._connections = defaultdict(Connection)
        self._segments = defaultdict(dict)

    def connections(self):
        """Those that began during the capture."""
        return list(self._connections.values())

    def streams(self):
        """The bytes of each direction of each connection, by (source, port, destination, port).

        A connection through a Service is there twice: with the Service's address, and with the pod's.
        """
        return {ends: _joined(segments) for ends, segments in self._segments.items()}

    def carrying(self, text):
        """The ends of the streams in which these bytes can be read."""
        return sorted(ends for ends, stream in self.streams().items() if text in stream)

    def take(self, packet):
        if packet[9] != socket.IPPROTO_TCP:
            return
        source, destination = socket.inet_ntoa(packet[12:16]), socket.inet_ntoa(packet[16:20])
        segment = packet[(packet[0] & 15) * 4 :]
        source_port, port, sequence, _, offset, flags = struct.unpack_from("!HHIIBB", segment)
        if flags & (_SYN | _ACK) == _SYN:
            # Translation keeps the first sequence number, which is random.
            self._connections[sequence].sources.add(source)
            self._connections[sequence].destinations.add((destination, port))
        elif payload := segment[(offset >> 4) * 4 :]:
            segments = self._segments[source, source_port, destination, port]
            segments[sequence] = max(payload, segments.get(sequence, b""), key=len)


@contextlib.contextmanager
def capturing(lab):
    """Yield a `Capture` of all clusters. It fails if the kernel has dropped a packet."""
    capture, ended = Capture(), threading.Event()
    with contextlib.ExitStack() as stack:
        nodes = [node for each in lab.clusters.values() for node in each]
        taps = [stack.enter_context(_tap(lab, node)) for node in nodes]
        reader = threading.Thread(target=_read, args=(taps, capture, ended))
        reader.start()
        try:
            yield capture
        finally:
            ended.set()
            reader.join()
        counts = [struct.unpack("II", tap.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8)) for tap in taps]
        assert not any(dropped for _, dropped in counts), f"packets seen and dropped on each node: {counts}"


def _tap(lab, node):
    with lab.entered_node(node):
        tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(_EVERY_PROTOCOL))
    tap.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)
    tap.setblocking(False)
    return tap


def _read(taps, capture, ended):
    with selectors.DefaultSelector() as selector:
        for tap in taps:
            selector.register(tap, selectors.EVENT_READ)
        while not ended.is_set():
            for key, _ in selector.select(0.1):
                _drain(key.fileobj, capture)
    for tap in taps:
        _drain(tap, capture)


def _drain(tap, capture):
    with contextlib.suppress(BlockingIOError):
        while True:
            packet, (interface, protocol, *_) = tap.recvfrom(1 << 17)
            if protocol == _IPV4 and interface != "lo":
                capture.take(packet)


def _joined(segments):
    """Put the segments in order, and leave out what was sent twice. Sequence numbers wrap around."""
    origin = next(iter(segments)) - (1 << 31)
    stream, end = bytearray(), 0
    for start, payload in sorted(((at - origin) % (1 << 32), each) for at, each in segments.items()):
        stream += payload[max(end - start, 0) :]
        end = max(end, start + len(payload))
    return bytes(stream)
