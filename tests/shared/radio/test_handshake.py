"""Who is answered, and what a recording of the radio is worth."""

import pytest

from overfly.shared.link import keys
from overfly.shared.radio.handshake import Answerer, Caller


@pytest.fixture
def ends(tmp_path):
    keys.pair(tmp_path)
    return keys.load(tmp_path, "aircraft"), keys.load(tmp_path, "ground")


def connect(answerer, ground):
    caller = Caller(ground)
    call = caller.call(answerer.challenge(0))
    answer, aircraft = answerer.answer(answerer.admit(call))
    return call, answer, aircraft, caller.accept(answer)


def test_a_packet_opens_once_unaltered_and_only_at_the_other_end(ends):
    *_, aircraft, ground = connect(Answerer(ends[0]), ends[1])
    first, second = aircraft.seal(b"pond"), aircraft.seal(b"pond")
    assert b"pond" not in first and first[3:] != second[3:]
    assert aircraft.open(first) is None
    for place in range(len(first)):
        assert ground.open(first[:place] + bytes([first[place] ^ 1]) + first[place + 1 :]) is None
        assert ground.open(first[:place]) is None
    assert [ground.open(packet) for packet in (first, first, second, first)] == [b"pond", None, b"pond", None]


def test_a_recording_is_not_answered_now_later_or_after_a_restart(ends):
    answerer, restarted = Answerer(ends[0]), Answerer(ends[0])
    call, answer, _, ground = connect(answerer, ends[1])
    unheard = Caller(ends[1]).call(answerer.challenge(0))
    assert answerer.admit(call) is None
    answerer.challenge(31)
    assert answerer.admit(call) is None
    answerer.challenge(62)
    assert answerer.admit(call) is None and answerer.admit(unheard) is None
    *_, aircraft_again, ground_again = connect(restarted, ends[1])
    assert restarted.admit(call) is None
    assert Caller(ends[1]).accept(answer) is None
    old = ground.seal(b"upload")
    assert old != ground_again.seal(b"upload")  # the same number, under another key
    assert aircraft_again.open(old) is None


def test_a_call_made_just_before_the_challenge_changes_is_answered(ends):
    answerer = Answerer(ends[0])
    call = Caller(ends[1]).call(answerer.challenge(0))
    answerer.challenge(31)
    assert answerer.admit(call)


def test_only_stations_on_the_allow_list_are_admitted(ends, tmp_path):
    keys.add_station(tmp_path, "tablet")
    keys.revoke_station(tmp_path, "ground")
    answerer = Answerer(keys.load(tmp_path, "aircraft"))
    assert answerer.admit(Caller(ends[1]).call(answerer.challenge(0))) is None
    assert answerer.refused == 1
    assert connect(answerer, keys.load(tmp_path / "tablet.key", "ground"))[-1]
