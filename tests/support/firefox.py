"""The Firefox on PATH, headless, driven by WebDriver BiDi. Playwright needs a Firefox of its own making."""

import asyncio
import base64
import json
import shutil
import subprocess
from contextlib import contextmanager

import aiohttp
from tests.support.waiting import until

FIREFOX = next(filter(None, map(shutil.which, ("firefox", "firefox-esr"))), None)


class FirefoxTab:
    """The browser's one tab. `errors` are those of its scripts."""

    def __init__(self, socket, wait):
        self._socket, self._wait, self.errors = socket, wait, []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._tab = {"context": self._send("browsingContext.create", type="tab")["context"]}

    def _send(self, method, **params):
        self._wait(self._socket.send_json({"id": 0, "method": method, "params": params}))
        while (answer := self._wait(self._socket.receive_json(timeout=120)))["type"] == "event":
            if answer["params"]["type"] == "javascript" and answer["params"]["level"] == "error":
                self.errors.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, url, width, height):
        self._send("browsingContext.setViewport", **self._tab, viewport={"width": width, "height": height})
        self._send("browsingContext.navigate", **self._tab, url=url, wait="complete")

    def evaluate(self, function):
        expression = f"(async () => JSON.stringify(await ({function})()))()"
        answer = self._send("script.evaluate", expression=expression, target=self._tab, awaitPromise=True)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def text(self, selector):
        return self.evaluate(f"() => document.querySelector({selector!r})?.innerText ?? ''")

    def click(self, selector, *offsets):
        """In its middle, or at x and y from its corner. With more of those, a drag through them."""
        box = self.evaluate(f"() => document.querySelector({selector!r}).getBoundingClientRect()")
        first, *others = (
            {"type": "pointerMove", "x": round(box["x"] + x), "y": round(box["y"] + y)}
            for x, y in offsets or [(box["width"] / 2, box["height"] / 2)]
        )
        steps = [first, {"type": "pointerDown", "button": 0}, *others, {"type": "pointerUp", "button": 0}]
        self._send(
            "input.performActions",
            **self._tab,
            actions=[{"type": "pointer", "id": "mouse", "actions": steps}],
        )

    def screenshot(self):
        return base64.b64decode(self._send("browsingContext.captureScreenshot", **self._tab)["data"])


@contextmanager
def firefox(profile):
    """A tab, with the browser's files in the new folder `profile`. An error in its scripts fails the test."""
    profile.mkdir()
    command = [FIREFOX, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    announced = profile / "WebDriverBiDiServer.json"

    async def connect():
        client, port = aiohttp.ClientSession(), json.loads(announced.read_text())["ws_port"]
        return client, await client.ws_connect(f"ws://127.0.0.1:{port}/session", max_msg_size=0)

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process, asyncio.Runner() as runner:
        try:
            until(lambda: announced.exists() and announced.read_text().rstrip().endswith("}"))
            client, socket = runner.run(connect())
            try:
                yield (tab := FirefoxTab(socket, runner.run))
                assert not tab.errors
            finally:
                runner.run(client.close())
        finally:
            process.terminate()
