"""An RTSP camera on loopback: H.264 in RTP, interleaved over TCP, behind a password."""

import base64
import itertools
import re
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction

import av
from tests.support.footage import to_picture

RATE = 25
LOGIN = "pilot:s3cret"
_SDP = (
    "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\n"
    "a=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\na=control:video\r\n"
)


@contextmanager
def rtsp_camera(bgr):
    """Yields a server with `url`. While its `flowing` is clear it is mute, with its connections open."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Viewer) as server:
        server.daemon_threads = True
        server.url = f"rtsp://{LOGIN}@127.0.0.1:{server.server_address[1]}/camera"
        server.pictures, server.flowing, server.closed = _encode(bgr), threading.Event(), False
        server.flowing.set()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.closed = True
            server.flowing.set()
            server.shutdown()


def _encode(bgr):
    """The NAL units of each picture of a group that can be repeated."""
    codec = av.CodecContext.create("libx264", "w")
    codec.height, codec.width = bgr.shape[:2]
    codec.pix_fmt, codec.time_base, codec.colorspace = "yuv420p", Fraction(1, RATE), 6
    codec.options = {"preset": "ultrafast", "tune": "zerolatency"}
    packets = [packet for _ in range(5) for packet in codec.encode(to_picture(bgr))]
    return [re.split(b"\0?\0\0\1", bytes(packet))[1:] for packet in packets]


class _Viewer(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            while request := b"".join(iter(self._line, b"")).decode():
                self.server.flowing.wait()
                status, extra, body = "200 OK", "Session: 1\r\n", ""
                if base64.b64encode(LOGIN.encode()).decode() not in request:
                    status, extra = "401 Unauthorized", 'WWW-Authenticate: Basic realm="camera"\r\n'
                elif request.startswith("DESCRIBE"):
                    extra, body = f"Content-Type: application/sdp\r\nContent-Length: {len(_SDP)}\r\n", _SDP
                elif request.startswith("SETUP"):
                    extra += "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                number = re.search(r"CSeq: (\d+)", request)[1]
                self.wfile.write(f"RTSP/1.0 {status}\r\nCSeq: {number}\r\n{extra}\r\n{body}".encode())
                if request.startswith("PLAY"):
                    return self._play()
        return None

    def _line(self):
        line = self.rfile.readline()
        return line if line.strip() else b""

    def _play(self):
        sequence, start = itertools.count(), time.monotonic()
        for units in itertools.cycle(self.server.pictures):
            self.server.flowing.wait()
            if self.server.closed:
                return
            stamp = round((time.monotonic() - start) * 90_000)
            for unit in units:
                marker = 0x80 if unit is units[-1] else 0
                packet = struct.pack(">BBHII", 0x80, marker | 96, next(sequence) % 65536, stamp, 1) + unit
                self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
            time.sleep(1 / RATE)
