"""Frame sources, logs and the recorder, each against a peer in the same run, by CPU time.

python benchmarks/sources.py PHOTO_FOLDER [TLOG]
"""

import sys
import tempfile
import time
from pathlib import Path

import av
import cv2

from overfly.onboard.frame import Frame
from overfly.onboard.pose.logs import read_log
from overfly.onboard.recorder import Recorder, RecorderOptions, Recording
from overfly.onboard.sources import open_source
from overfly.shared.imaging.images import find_images


def cost(work):
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def compare(title, ours, peer, theirs, count=1):
    a, b = cost(ours), cost(theirs)
    print(f"{title}: {1e3 * a / count:.1f} ms; {peer}: {1e3 * b / count:.1f} ms; ratio {a / b:.2f}")


def drain(*arguments, **options):
    with open_source(*arguments, **options) as source:
        for _ in source:
            pass


def photos(paths, folder):
    for index, path in enumerate(paths):
        cv2.imwrite(str(folder / f"{index}.jpg"), cv2.resize(cv2.imread(str(path)), (4000, 2250)))

    def decode():
        for path in folder.glob("*.jpg"):
            cv2.imread(str(path))

    for scale in 1.0, 0.48:
        title = f"4000 px photo for scale {scale}"
        compare(title, lambda s=scale: drain(folder, scale_of=lambda _: s), "cv2.imread", decode, len(paths))


def video(ground, path, count=60):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, options={"preset": "veryfast"})
        stream.width, stream.height = 1920, 1080
        for index in range(count):
            view = ground[4 * index : 4 * index + 1080, :1920].copy()
            container.mux(stream.encode(av.VideoFrame.from_ndarray(view, "bgr24")))
        container.mux(stream.encode())

    def capture():
        reader = cv2.VideoCapture(str(path))
        while reader.read()[0]:
            pass

    compare("1080p H.264 frame", lambda: drain(path), "cv2.VideoCapture", capture, count)


def recorder(pixels, folder, seconds=5):
    start, calls = time.process_time(), []
    with Recorder(RecorderOptions(folder=str(folder))) as writer:
        for index in range(30 * seconds):
            before = time.perf_counter()
            writer.frame(Frame(pixels, index / 30, index))
            writer.message("zones", [[x, index] for x in range(500)])
            calls.append(time.perf_counter() - before)
            time.sleep(1 / 30)
    share = (time.process_time() - start) / seconds
    size = sum(path.stat().st_size for path in folder.rglob("*.mcap")) / seconds
    calls.sort()
    print(
        f"recorder at 1080p, 30 fps: {1e6 * calls[len(calls) // 2]:.0f} µs of a frame (worst "
        f"{1e6 * calls[-1]:.0f}), {share:.1%} of a core, {size / 1e6:.2f} MB/s"
    )
    print(f"reading it: {seconds / cost(lambda: list(Recording(folder).records())):.0f} times real time")


def tlog(path):
    from pymavlink import mavutil

    def peer():
        log = mavutil.mavlink_connection(str(path))
        while log.recv_match(type=["GLOBAL_POSITION_INT", "ATTITUDE", "GPS_RAW_INT", "SYSTEM_TIME"]):
            pass

    compare("tlog into a track", lambda: read_log(path), "pymavlink, reading only", peer)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    found = find_images([Path(sys.argv[1])])[:6]
    picture = cv2.imread(str(found[0]))
    with tempfile.TemporaryDirectory() as scratch:
        photos(found, Path(scratch))
        video(cv2.resize(picture, (2400, 1350)), Path(scratch, "a.mp4"))
        recorder(cv2.resize(picture, (1920, 1080)), Path(scratch, "flights"))
    for name in sys.argv[2:]:
        tlog(Path(name))
