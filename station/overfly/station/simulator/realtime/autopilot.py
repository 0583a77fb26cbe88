"""The simulated autopilot's side of a MAVLink 2 connection."""

import math
import select
import socket
import time
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

from overfly.station.simulator.survey import Survey

# Seconds between messages. As on a real autopilot, pose is slow until a companion asks for more.
INTERVALS = {
    mavlink.MAVLINK_MSG_ID_HEARTBEAT: 1.0,
    mavlink.MAVLINK_MSG_ID_SYSTEM_TIME: 1.0,
    mavlink.MAVLINK_MSG_ID_GPS_RAW_INT: 1.0,
    mavlink.MAVLINK_MSG_ID_ATTITUDE: 0.25,
    mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: 0.25,
}
SHORTEST_INTERVAL = 0.01


class SimulatedAutopilot:
    """Reports a survey's positions and attitudes over MAVLink, at the rates that it is asked for."""

    def __init__(self, survey: Survey, survey_time: Callable[[float], float]) -> None:
        """`survey_time` turns a reading of time.monotonic into a time in the survey."""
        self._survey, self._survey_time = survey, survey_time
        self._booted, self._booted_utc = time.monotonic(), time.time()

    def serve(self, connection: socket.socket) -> None:
        """Talk until the connection ends."""
        with connection.makefile("wb", buffering=0) as file:
            link = mavlink.MAVLink(file, srcSystem=1, srcComponent=mavlink.MAV_COMP_ID_AUTOPILOT1)
            link.robust_parsing = True
            intervals, due = dict(INTERVALS), dict.fromkeys(INTERVALS, time.monotonic())
            while True:
                kind = min(due, key=due.__getitem__)
                wait = due[kind] - time.monotonic()
                if wait <= 0:
                    link.send(self._report(kind))
                    due[kind] = max(due[kind] + intervals[kind], time.monotonic())
                if select.select([connection], [], [], max(wait, 0))[0]:
                    if not (data := connection.recv(4096)):
                        return
                    for message in link.parse_buffer(data) or ():
                        self._answer(link, message, intervals)

    def _answer(self, link: Any, message: Any, intervals: dict[int, float]) -> None:
        if message.get_type() == "TIMESYNC" and message.tc1 == 0:
            link.timesync_send(round((time.monotonic() - self._booted) * 1e9), message.ts1)
        elif message.get_type() == "COMMAND_LONG":
            known = message.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL and message.param1 in intervals
            if known:
                kind, asked = int(message.param1), message.param2 / 1e6
                intervals[kind] = max(asked, SHORTEST_INTERVAL) if asked > 0 else INTERVALS[kind]
            result = mavlink.MAV_RESULT_ACCEPTED if known else mavlink.MAV_RESULT_UNSUPPORTED
            link.command_ack_send(message.command, result)

    def _report(self, kind: int) -> Any:
        uptime = round((time.monotonic() - self._booted) * 1000)
        moment = self._survey_time(self._booted + uptime / 1000)
        pose = self._survey.pose(moment)
        yaw, height = pose.attitude.yaw or 0, round(self._survey.settings.height * 1000)
        position = round(pose.latitude * 1e7), round(pose.longitude * 1e7), height
        heading = round(yaw * 100) % 36000
        east, north = (round(100 * min(max(speed, -327), 327)) for speed in self._survey.velocity(moment))
        match kind:
            case mavlink.MAVLINK_MSG_ID_HEARTBEAT:
                return mavlink.MAVLink_heartbeat_message(
                    mavlink.MAV_TYPE_QUADROTOR,
                    mavlink.MAV_AUTOPILOT_GENERIC,
                    mavlink.MAV_MODE_FLAG_SAFETY_ARMED | mavlink.MAV_MODE_FLAG_AUTO_ENABLED,
                    custom_mode=0,
                    system_status=mavlink.MAV_STATE_ACTIVE,
                    mavlink_version=3,
                )
            case mavlink.MAVLINK_MSG_ID_SYSTEM_TIME:
                return mavlink.MAVLink_system_time_message(
                    round(self._booted_utc * 1e6) + uptime * 1000, uptime
                )
            case mavlink.MAVLINK_MSG_ID_GPS_RAW_INT:
                return mavlink.MAVLink_gps_raw_int_message(
                    uptime * 1000,
                    mavlink.GPS_FIX_TYPE_3D_FIX,
                    *position,
                    eph=80,
                    epv=120,
                    vel=round(math.hypot(east, north)),
                    cog=heading,
                    satellites_visible=14,
                    h_acc=round((pose.accuracy or 0) * 1000),
                )
            case mavlink.MAVLINK_MSG_ID_ATTITUDE:
                roll, pitch, yaw = map(math.radians, (pose.attitude.roll, pose.attitude.pitch, yaw))
                return mavlink.MAVLink_attitude_message(uptime, roll, pitch, yaw, 0, 0, 0)
        return mavlink.MAVLink_global_position_int_message(uptime, *position, height, north, east, 0, heading)
