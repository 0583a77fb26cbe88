"""The teacher's weights, its forward pass and the cache of its tokens."""

import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from tests.support.dino import plain_tokens, random_weights, save_weights

from overfly.shared.errors import OverflyError
from overfly.trainer.fit import silent
from overfly.trainer.teacher.cache import TokenCache
from overfly.trainer.teacher.encoder import Encoder
from overfly.trainer.teacher.weights import find_weights


def picture(seed, rows=3, columns=4):
    return np.random.default_rng(seed).integers(0, 256, (14 * rows, 14 * columns, 3), np.uint8)


@pytest.mark.parametrize("seed, rows, columns", [(0, 1, 1), (1, 3, 7), (2, 6, 2), (3, 5, 5)])
def test_the_graph_gives_the_tokens_of_the_plain_network(tmp_path, seed, rows, columns):
    image = picture(seed, rows, columns)
    tokens, plain = Encoder(save_weights(tmp_path, seed))(image), plain_tokens(random_weights(seed), image)
    assert tokens.shape == plain.shape
    assert np.linalg.norm(tokens - plain) < 0.04 * np.linalg.norm(plain)  # what 8 bits lose


def test_weights_that_are_missing_cut_short_or_of_another_network_are_named(tmp_path):
    with pytest.raises(OverflyError, match=r"model\.safetensors does not exist"):
        find_weights(tmp_path, silent)
    file = save_weights(tmp_path)
    assert find_weights(tmp_path, silent) == find_weights(file, silent) == file
    whole = file.read_bytes()
    for data in (b"", whole[:-100], whole.replace(b"mlp.fc1", b"mlp.fc9")):
        file.write_bytes(data)
        with pytest.raises(OverflyError, match="is damaged, or is not"):
            Encoder(file)


class Counting(Encoder):
    calls = 0

    def __call__(self, image):
        self.calls += 1
        return super().__call__(image)


def test_tokens_are_kept_by_pixels_and_weights_within_a_bound(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    encoder = Counting(save_weights(tmp_path / "a"))
    first = TokenCache(encoder)(picture(0))
    cache = TokenCache(encoder)
    assert np.array_equal(cache(picture(0)), first) and encoder.calls == 1
    (file,) = (tmp_path / "overfly" / "tokens").iterdir()
    whole = file.read_bytes()
    for damage in (b"", whole[:-2], whole[:-1] + bytes([whole[-1] ^ 1])):
        file.write_bytes(damage)
        assert np.array_equal(cache(picture(0)), first)
    assert not np.array_equal(TokenCache(Encoder(save_weights(tmp_path / "b", 1)))(picture(0)), first)

    cache(picture(1))
    for each in file.parent.iterdir():
        os.utime(each, (1000, 1000))
    cache(picture(0))
    cache.trim(len(whole))
    assert list(file.parent.iterdir()) == [file]

    monkeypatch.setenv("XDG_CACHE_HOME", str(file))  # under which no folder can be made
    assert np.array_equal(TokenCache(encoder)(picture(0)), first)


FETCH = """
from overfly.trainer.teacher.weights import NoWeights, find_weights
for _ in range(2):
    try:
        print(find_weights(None, print).stat().st_size)
    except NoWeights as error:
        print(error)
"""


def fetch_twice(port, home):
    """In a process of its own, since the hub's client reads its settings once."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "OVERFLY_TEACHER"))}
    settings = {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(home), "NO_PROXY": "127.0.0.1"}
    done = subprocess.run([sys.executable, "-c", FETCH], env=kept | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_weights_are_downloaded_once_by_name_with_progress(tmp_path):
    downloads = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            found = self.path.endswith("/model.safetensors")
            self.send_response(200 if found else 404)
            for name, value in (
                ("ETag", "abc"),
                ("X-Repo-Commit", "1" * 40),
                ("Content-Length", 2_000_000 * found),
            ):
                self.send_header(name, str(value))
            self.end_headers()
            return found

        def do_GET(self):
            if self.do_HEAD():
                downloads.append(self.path)
                self.wfile.write(bytes(2_000_000))

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        lines = fetch_twice(server.server_port, tmp_path)
        server.shutdown()
    assert downloads == ["/facebook/dinov2-small/resolve/main/model.safetensors"]
    assert lines[-3].startswith("Downloading the teacher") and lines[-3].endswith(" 2 2")
    assert lines[-2:] == ["2000000"] * 2


@pytest.mark.timeout(40)  # the client's own retries would take longer
def test_without_a_network_it_gives_up_at_once(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        lines = fetch_twice(closed.getsockname()[1], tmp_path)
    assert len(lines) == 2 and "could not be downloaded" in lines[0]
