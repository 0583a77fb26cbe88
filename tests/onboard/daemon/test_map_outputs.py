"""The map's way to the pilot, and its life across restarts and flights."""

from tests.support.daemons import first, flying
from tests.support.scripted_autopilot import ScriptedAutopilot
from tests.support.waiting import until

from overfly.onboard.daemon.map_outputs import note_of
from overfly.onboard.recorder import layout
from overfly.shared.geo.zones import GroundZone
from overfly.shared.messages import Status
from overfly.station import Subscriber


def test_a_long_name_gives_way_to_the_position_in_a_pilots_note():
    note = note_of(GroundZone(1, "ö" * 60, -331234567, -1511234567, 123456, 90, 3, 20))
    assert note.endswith("ö 1235m2 -33.12346,-151.12346")
    assert len(note.encode()) <= 50


def test_a_restart_carries_the_map_and_track_on_and_a_new_flight_does_not(tmp_path):
    with ScriptedAutopilot(speed=30.0) as autopilot:
        settings = {"autopilot.connection": autopilot.connection, "autopilot.system": 1}
        with (
            Subscriber("tcp://127.0.0.1:0", listen=True) as ground,
            flying(tmp_path, settings | {"link.dial": ground.address}, set_off=autopilot.started),
        ):
            first(ground, Status, lambda sent: sent.pose and sent.pose_age is not None)
            note = until(lambda: [m.text for m in autopilot.heard if m.get_type() == "STATUSTEXT"])[0]
        assert note.startswith("water ")
        zones, track = ground.map.zones, ground.track
        with (
            flying(tmp_path, settings, set_off=autopilot.started) as daemon,
            Subscriber(daemon.publisher.address) as ground,
        ):
            until(lambda: ground.caught_up and ground.track)
            assert zones
            assert track
            assert min(zones) in ground.map.zones
            assert ground.track[: len(track)] == track
            grid = ground.map.grid
            autopilot.reboot()
            until(lambda: ground.map.grid != grid)
            until(lambda: len(layout.flights(tmp_path / "card")) == 2)
            until(lambda: track[0] not in ground.track)
