"""Live flights over a real link, and real recordings."""

import math
from contextlib import contextmanager

import cv2
import msgspec
import numpy as np
import pytest
from tests.support.daemons import ANY_PORT
from tests.support.flights import pose_at, to_degrees
from tests.support.maps import HEADER, dotted, status
from tests.support.proxy import free_port
from tests.support.recordings import SURVEYED, record_survey
from tests.support.waiting import until

from overfly.onboard.link.publisher import Publisher
from overfly.onboard.recorder import RecorderOptions, Recording, channels
from overfly.onboard.recorder.segment import Segment
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Attitude, Pose
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import GroundZone, MapChanges, MapGrid
from overfly.shared.messages import Leg, Thumbnail, Zones
from overfly.station.page.frames import colours_of
from overfly.station.page.live import LiveFlight
from overfly.station.page.recorded import RecordedFlight

START = 1000  # on the recording's clock


@contextmanager
def played(path):
    with RecordedFlight(path) as flight:
        until(lambda: flight.overview.read == math.inf)
        yield flight


def test_each_flight_that_is_received_is_saved_by_itself(tmp_path):
    first, second = dotted(300), dotted(2, grid=MapGrid(10.0, 20.0, 1.0))
    publisher = Publisher.open(ANY_PORT)
    with LiveFlight(publisher.address, RecorderOptions(folder=str(tmp_path))) as flight:
        with publisher:
            publisher.track = [Leg(0, ((80_000_000, 470_000_000), (80_001_000, 470_000_000)))]
            publisher.map(first)
            until(lambda: (now := flight.at()).map.zones and now.track and not now.catching_up)
            until(lambda: (now := flight.at()).link == "live" and now.saving == str(tmp_path / "flight-0001"))
            publisher.map(second)
            until(lambda: flight.at().map.grid == second.grid)
        until(lambda: flight.at().link == "ended")
        news = flight.at().notices[-1]
        assert "new flight" in news and "flight-0001" in news
    for folder, snapshot in (("flight-0001", first), ("flight-0002", second)):
        saved = Recording(tmp_path / folder).map_at()
        assert (saved.zones, saved.patches) == (ZoneMap.of(snapshot).zones, ZoneMap.of(snapshot).patches)
    with played(tmp_path / "flight-0001") as flight:
        assert flight.at(math.inf).track == [(8.0, 47.0), (8.0001, 47.0)]


@pytest.mark.slow  # the subscriber may wait 5 s before it connects again
def test_a_restarted_daemon_leaves_its_map_in_view_until_it_sends_another(tmp_path):
    publisher = Publisher.open(f"tcp://127.0.0.1:{free_port()}")
    with LiveFlight(publisher.address, RecorderOptions(folder=str(tmp_path))) as flight:
        with publisher:
            publisher.map(dotted(5))
            until(lambda: flight.at().map.zones and flight.at().saving != str(tmp_path))
        with Publisher.open(publisher.address) as restarted:
            now = until(
                lambda: (now := flight.at()).status and now.status.session == restarted.session and now
            )
            assert len(now.map.zones) == 5
            restarted.map(dotted(1, grid=MapGrid(10.0, 20.0, 1.0)))
            until(lambda: len(flight.at().map.zones) == 1)
            (news,) = flight.at().notices
            assert "new flight" in news and "flight-0001" in news and "has restarted" not in news
    assert [len(Recording(folder).map_at().zones) for folder in sorted(tmp_path.iterdir())] == [5, 1]


@pytest.mark.slow
def test_thumbnails_outlast_a_restart_in_flight_but_not_the_flight(tmp_path):
    publisher, thumbnail = Publisher.open(f"tcp://127.0.0.1:{free_port()}"), Thumbnail(2, 0, b"jpeg")
    with LiveFlight(publisher.address, RecorderOptions(folder=str(tmp_path))) as flight:
        with publisher:
            publisher.map(dotted(5))
            publisher._state.add_thumbnail(thumbnail)
            until(lambda: flight.at().map.zones and flight.thumbnail(2))
        with Publisher.open(publisher.address) as restarted:
            restarted.map(dotted(6))
            restarted._state.add_thumbnail(Thumbnail(6, 0, b"later"))
            until(lambda: flight.thumbnail(6) and len(flight.at().map.zones) == 6)
            assert flight.thumbnail(2) == thumbnail and "has restarted" in flight.at().notices[0]
            restarted.map(dotted(3, grid=MapGrid(10.0, 20.0, 1.0)))
            until(lambda: len(flight.at().map.zones) == 3 and not flight.at().thumbnails)
    with played(tmp_path / "flight-0002") as flight:
        assert flight.thumbnail(2) == thumbnail


def test_a_map_that_is_redrawn_in_flight_keeps_its_thumbnails():
    with (
        Publisher.open(ANY_PORT) as publisher,
        LiveFlight(publisher.address, RecorderOptions(enabled=False)) as flight,
    ):
        publisher.map(dotted(3))
        for zone in (1, 3):
            publisher._state.add_thumbnail(Thumbnail(zone, 0, b"jpeg"))
        until(lambda: len(flight.at().thumbnails) == 2)
        publisher.map(dotted(2, revision=2))
        until(lambda: not flight.thumbnail(3))
        assert flight.thumbnail(1)


def test_a_station_that_starts_again_points_to_the_saved_flight(tmp_path):
    folder, nobody = record_survey(tmp_path / "my flights/flight-0003"), f"tcp://127.0.0.1:{free_port()}"
    with LiveFlight(nobody, RecorderOptions(folder=str(folder.parent)), pictures=False) as flight:
        assert flight.at().notices[0].endswith(f"overfly station '{folder}'")
        assert "--no-pictures" in flight.at().no_picture


@pytest.mark.slow
def test_an_old_status_makes_the_link_late(monkeypatch):
    monkeypatch.setattr("overfly.station.page.live.LATE", 0.3)  # a status comes only once a second
    with (
        Publisher.open(ANY_PORT) as publisher,
        LiveFlight(publisher.address, RecorderOptions(enabled=False)) as flight,
    ):
        late = until(lambda: (now := flight.at()).link == "late" and now)
        assert late.delay > 0.3
        fresh = until(
            lambda: (
                (now := flight.at()).status.sequence > late.status.sequence and now.status_age < 0.3 and now
            )
        )
        assert fresh.link == "late" and fresh.delay > 0.3, "one status on time does not end it"
        monkeypatch.setattr("overfly.station.page.live.LATE", 60)
        assert flight.at().link == "live"


def test_a_folder_that_cannot_be_written_is_shown_and_the_map_goes_on(tmp_path):
    (tmp_path / "file").touch()
    saving = RecorderOptions(folder=str(tmp_path / "file" / "below"))
    with Publisher.open(ANY_PORT) as publisher, LiveFlight(publisher.address, saving) as flight:
        publisher.map(dotted(2))
        now = until(lambda: (now := flight.at()).notices and now.map.zones and now)
    assert "not being saved" in now.notices[0] and now.saving is None
    assert "--recordings" in now.notices[0] and "[recorder]" not in now.notices[0]


@pytest.fixture
def card(tmp_path):
    """100 s in two segments, as an aircraft records them: a zone each 10 s, and nothing from 62 s to 79 s."""
    whole = dotted(10)
    for number, seconds in enumerate([range(50), [*range(50, 62), *range(80, 101)]], 1):
        segment = Segment(tmp_path / f"segment-000{number}.mcap")
        for second in seconds:
            pose, stamp = Pose(latitude=47 + second / 1e5, longitude=8.0, height=1000), channels.Stamp(0, 0)
            corners = [(7.99, 47.01), (8.01, 47.01), (8.01, 46.99), (7.99, 46.99)]
            frame = {"frame": second, "name": None, "utc": None, "size": (200, 200), "zones": []}
            jpeg = cv2.imencode(".jpg", np.full((200, 200, 3), second, np.uint8))[1].tobytes()
            records = {
                "status": status(frames=second),
                "zones": Zones(**HEADER, **frame, pose=pose, footprint=corners),
                "pose": channels.Fix(
                    timestamp=stamp, latitude=pose.latitude, longitude=8, altitude=0, pose=pose
                ),
                "camera": channels.Image(
                    timestamp=stamp,
                    data=jpeg,
                    capture=channels.Capture(time=0, index=second, lens=Lens(field_of_view=90)),
                ),
            }
            if second % 10 == 0:
                count = second // 10
                some = {"zones": whole.zones[:count], "patches": whole.patches[:count]}
                revision = count - (second > 70)
                records["map"] = MapChanges(revision=revision, **some)
                if second == seconds[0]:
                    records["map"] = msgspec.structs.replace(whole, revision=revision, **some)
            for topic, record in records.items():
                segment.add(topic, (START + second) * 10**9, msgspec.json.encode(record))
        segment.close()
    return tmp_path


def test_a_recording_shows_each_moment_whatever_was_shown_before(card):
    with played(card) as flight:
        assert flight.duration == 100
        for seconds in (100, 0, 59.5, 31, 30, 29.9, 55, 41, 12, 90):
            moment, second = flight.at(seconds), int(seconds)
            assert ZoneMap.of(moment.map) == Recording(card).map_at(START + seconds)
            assert len(moment.map.zones) == second // 10
            assert moment.status.frames == moment.zones.frame == moment.picture.zones.frame == second
            assert moment.track[-1] == (8, 47 + second / 1e5)
            assert moment.link == "recorded" and moment.notices == (
                "Nothing was recorded from 1:01 to 1:20.",
            )
        gap = flight.at(75)
        assert (gap.link, gap.status_age) == ("lost", 14)
        assert flight.at(-5).status.frames == 0 and flight.at(math.inf).status.frames == 100


def test_playing_finds_the_next_half_minute_already_read(card):
    with played(card) as flight:
        flight.at(50)
        until(flight._ahead.done)
        (card / "segment-0002.mcap").unlink()
        assert flight.at(61).picture.frame == 61
        assert flight.at(61.5).picture is flight.at(61).picture


def test_thumbnails_are_cut_from_the_recorded_frames(card):
    with played(card) as flight:
        picture = cv2.imdecode(np.frombuffer(flight.thumbnail(3).jpeg, np.uint8), cv2.IMREAD_COLOR)
        assert picture.shape == (96, 96, 3) and 26 <= picture.mean() <= 31  # it was listed at 30 s
        assert flight.at(100).thumbnails.keys() == set(range(1, 11))


@pytest.mark.parametrize("solved", [False, True])
def test_a_thumbnail_follows_the_heading_that_the_aircraft_corrected(tmp_path, solved):
    """The pose says north, but the footprint, or a solution after the map, has the top to the east."""
    corners = np.column_stack(to_degrees([40, 40, -40, -40], [40, -40, -40, 40])).tolist()
    longitude, latitude = to_degrees(20, 0)
    zone = GroundZone(1, "water", round(latitude * 1e7), round(longitude * 1e7), 100, 50, 1, 1)
    picture = cv2.circle(np.zeros((400, 400, 3), np.uint8), (200, 100), 10, (255, 255, 255), -1)
    frame = {"frame": 0, "name": None, "utc": None, "size": (400, 400), "zones": []}
    records = {
        "zones": Zones(**HEADER, **frame, pose=pose_at(0, 0), footprint=corners),
        "camera": channels.Image(
            timestamp=channels.Stamp(0, 0),
            data=cv2.imencode(".jpg", picture)[1].tobytes(),
            capture=channels.Capture(time=0, index=0, lens=Lens(field_of_view=90)),
        ),
        "map": msgspec.structs.replace(dotted(1), zones=(zone,)),
    }
    if solved:
        records["zones"].footprint = corners[3:] + corners[:3]
        east = msgspec.structs.replace(pose_at(0, 0), attitude=Attitude(yaw=90))
        records["solved"] = channels.Solved([channels.SolvedFrame(0, east, Lens(field_of_view=90))])
    segment = Segment(tmp_path / "segment-0001.mcap")
    for topic, record in records.items():
        segment.add(topic, START * 10**9, msgspec.json.encode(record))
    segment.close()
    with played(tmp_path) as flight:
        thumbnail = cv2.imdecode(np.frombuffer(flight.thumbnail(1).jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert np.allclose(np.argwhere(thumbnail > 128).mean(axis=0), 48, atol=2)


def test_damage_is_named_and_the_rest_plays(card):
    segment = card / "segment-0001.mcap"
    data = bytearray(segment.read_bytes())
    data[400:440] = bytes(40)
    segment.write_bytes(data)
    with played(card) as flight:
        assert "segment-0001.mcap is damaged" in flight.at(20).notices[0]
        assert len(flight.at(55).map.zones) == 5


@pytest.mark.parametrize("named", [True, False])
def test_a_zone_appears_with_a_frame_that_shows_it_and_has_a_first_and_a_best(tmp_path, named):
    with played(record_survey(tmp_path / "flight", named)) as flight:
        end = flight.at(math.inf)
        for number, zone in enumerate(SURVEYED.zones):
            appears = next(now for tenth in range(400) if zone in (now := flight.at(tenth / 10)).map.zones)
            assert appears.picture.frame == 4 * number + 2
            first, best = end.photos.first_and_best(zone, end.map)
            assert (first.frame, best.frame) == (4 * number, 4 * number + 1)
            assert best.name == (f"DJI_{best.frame:04}.JPG" if named else None)
            assert flight.at(best.time - end.start).picture.frame == best.frame
        assert end.marks == (list(range(0, 32, 2)), [], [pytest.approx(20, abs=0.1)], False)
        assert not end.notices


def test_the_last_frame_stays_long_after_the_camera_has_stopped(tmp_path):
    with played(record_survey(tmp_path / "flight")) as flight:
        end = flight.at(math.inf)
    assert end.picture.frame == end.zones.frame == 15 and end.picture_age == pytest.approx(70, abs=0.1)


def test_a_lost_segment_and_a_cut_are_named_marked_and_break_the_track(tmp_path):
    folder = record_survey(tmp_path / "flight")
    (folder / "segment-0002.mcap").unlink()
    (folder / "segment-0005.mcap").write_bytes((folder / "segment-0005.mcap").read_bytes()[:200])
    with played(folder) as flight:
        end = flight.at(math.inf)
    for words in ("One segment", "segment-0005.mcap", "from 0:09 to 0:20", "It ends at 0:39"):
        assert words in end.notices[0]
    assert end.marks.cut and np.allclose(end.marks.gaps, [(9, 20)], atol=0.1)
    assert end.track.index(None) == 5 and len(end.track) == 5 + 1 + 6


def test_a_push_is_announced_and_changes_no_colour(tmp_path):
    with played(record_survey(tmp_path / "flight")) as flight:
        before, after = flight.at(19), flight.at(21)
    assert after.notices == ("Now flying model b2b2b2b2b2b2. It adds reed. It drops rock.",)
    old, new = colours_of(before), colours_of(after)
    assert list(new) == ["water", "weed", "reed"] and all(
        old[name] == new[name] for name in ("water", "weed")
    )
    assert new["reed"] not in old.values() and not before.notices
