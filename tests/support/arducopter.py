"""ArduPilot's own simulator, and a pilot who flies it from a ground station that keeps a .tlog.

The simulator listens on every address, so this runs as a program in a network namespace of its own:
`python -m tests.support.arducopter BINARY ARGUMENTS...` flies a survey for `overfly simulate ARGUMENTS`.
"""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from tests.support.daemons import OVERFLY

from overfly.station.simulator.scenery import projection_about

HOME, AREA, HEIGHT = (46.8425, -91.994), (240, 180), 80
WAYPOINTS = (-100, -45), (100, -45), (100, 45), (-100, 45)  # metres east and north
PARAMETERS = {
    "AUTO_OPTIONS": 3,  # arm and take off in AUTO
    "WPNAV_SPEED_UP": 800,
    "WPNAV_SPEED": 1200,
    "SCHED_LOOP_RATE": 200,
    # A servo gimbal that looks ahead, as for the pilot's own camera.
    "MNT1_TYPE": 1,
    "MNT1_DEFLT_MODE": 2,
    "MNT1_PITCH_MAX": 45,
    "SERVO9_FUNCTION": 7,
    "SERVO10_FUNCTION": 8,
    "SERVO11_FUNCTION": 10,  # a shutter, for the log to have triggers
    "CAM1_TYPE": 1,
}
AUTO, FORCED = 3, 21196


class Pilot:
    def __init__(self, tlog):
        self.link = mavutil.mavlink_connection("tcp:127.0.0.1:5760", retries=60, dialect="ardupilotmega")
        self.link.setup_logfile(tlog, "wb")
        self.next("HEARTBEAT")
        self.link.mav.request_data_stream_send(1, 1, mavlink.MAV_DATA_STREAM_ALL, 4, 1)

    def next(self, *kinds):
        if not (message := self.link.recv_match(type=list(kinds), blocking=True, timeout=60)):
            raise TimeoutError(f"ArduCopter sent no {kinds}")
        return message

    def command(self, command, *values):
        self.link.mav.command_long_send(1, 1, command, 0, *values, *[0] * (7 - len(values)))

    def upload(self):
        places = [projection_about(HOME)(*point, inverse=True)[::-1] for point in WAYPOINTS]
        items = [(mavlink.MAV_CMD_NAV_WAYPOINT, 0, HOME), (mavlink.MAV_CMD_NAV_TAKEOFF, 0, HOME)]
        items += [(mavlink.MAV_CMD_DO_SET_CAM_TRIGG_DIST, 25, (0, 0))]
        items += [(mavlink.MAV_CMD_NAV_WAYPOINT, 0, place) for place in places]
        self.link.mav.mission_count_send(1, 1, len(items))
        while (asked := self.next("MISSION_REQUEST", "MISSION_ACK")).get_type() != "MISSION_ACK":
            command, value, place = items[asked.seq]
            what = asked.seq, mavlink.MAV_FRAME_GLOBAL_RELATIVE_ALT, command, 0, 1, value, 0, 0, 0
            self.link.mav.mission_item_int_send(1, 1, *what, *(round(x * 1e7) for x in place), HEIGHT)
        assert asked.type == mavlink.MAV_MISSION_ACCEPTED
        return len(items) - 1

    def fly(self):
        last = self.upload()
        while not self.next("HEARTBEAT").base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED:
            self.command(mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, AUTO)
            self.command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1)
        while self.next("MISSION_ITEM_REACHED").seq != last:
            pass
        self.command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0, FORCED)  # spares the test a slow descent
        while self.next("HEARTBEAT").base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED:
            pass
        self.link.logfile.close()


def main(binary, *arguments):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    Path("survey.parm").write_text("".join(f"{name} {value}\n" for name, value in PARAMETERS.items()))
    defaults = f"{Path(binary).with_name('copter.parm')},survey.parm"
    copter = [binary, "-w", "--model", "quad", "--rate", "400", "--defaults", defaults]
    simulate = [
        *OVERFLY,
        "simulate",
        "--autopilot",
        "tcp:127.0.0.1:5762",
        "--height",
        str(HEIGHT),
        "--area",
        "{}x{}".format(*AREA),
        *arguments,
    ]
    with ExitStack() as stack:

        def start(command, output, errors):
            with Path(output).open("w") as stdout, Path(errors).open("w") as stderr:
                process = stack.enter_context(subprocess.Popen(command, stdout=stdout, stderr=stderr))
            stack.callback(process.terminate)
            return process

        start([*copter, "--home", "{},{},190,0".format(*HOME)], "copter.out", "copter.log")
        pilot = Pilot("flight.tlog")
        camera = start(simulate, "report.json", "simulate.log")
        while "The camera is ready" not in (said := Path("simulate.log").read_text()):
            assert camera.poll() is None, said
            pilot.next("HEARTBEAT")
        pilot.fly()
        assert camera.wait(120) == 0, Path("simulate.log").read_text()


if __name__ == "__main__":
    main(*sys.argv[1:])
