"""The container's health check: succeeds if the daemon takes a frame within 10 s.

It listens where systemd's watchdog would, so it needs no keys and adds no subscriber.
"""

import os
import socket
import sys
from pathlib import Path

address = Path(os.environ["NOTIFY_SOCKET"])
address.unlink(missing_ok=True)
with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
    channel.bind(str(address))
    channel.settimeout(10)
    try:
        while b"WATCHDOG=1" not in channel.recv(256):
            pass
    except TimeoutError:
        sys.exit("The daemon has taken no frame for 10 s.")
