"""Messages across lost and repeated packets, and the budget that they keep to."""

import random

import pytest

from overfly.shared.radio.budget import RadioBudget
from overfly.shared.radio.handshake import Cipher
from overfly.shared.radio.stream import RadioStream
from overfly.shared.radio.tunnel import FRAME_BYTES, PAYLOAD_BYTES

UP, DOWN = bytes(32), bytes(range(32))


def exchange(messages, loss, seed=0, ceiling=1000):
    """Both ends send `messages`. Returns what each got, the seconds it took, and the bytes sent one way."""
    draw, spent = random.Random(seed), [0, 0]
    ends = [RadioStream(Cipher(*pair), RadioBudget(ceiling), 0) for pair in ((UP, DOWN), (DOWN, UP))]
    for message in messages:
        for end in ends:
            end.send(message)
    for step in range(100_000):
        now = step / 20
        for way, end in enumerate(ends):
            while packet := end.say(now):
                assert len(packet) <= PAYLOAD_BYTES
                spent[way] += len(packet) + FRAME_BYTES
                for _ in range((draw.random() >= loss) * draw.choice((1, 1, 2))):
                    ends[1 - way].hear(packet, now)
        if all(len(end.received) >= len(messages) for end in ends):
            break
    return [list(end.received) for end in ends], now, spent[0]


@pytest.mark.parametrize("loss", [0, 0.1, 0.5])
def test_every_message_arrives_once_and_in_order(loss):
    draw = random.Random(1)
    messages = [draw.randbytes(draw.choice((0, 1, 99, 101, 300, 2000))) for _ in range(90)]  # numbers wrap
    assert exchange(messages, loss)[0] == [messages, messages]


def test_the_budget_is_kept_and_used_at_usual_loss_and_falls_at_heavy_loss():
    rates = {}
    for loss in 0, 0.1, 0.5:
        _, seconds, spent = exchange([bytes(30_000)], loss)
        rates[loss] = spent / seconds
    assert 850 < rates[0.1] <= 1000 and 850 < rates[0] <= 1000
    assert rates[0.5] < 400


@pytest.mark.parametrize(
    "sign",
    [
        lambda budget, now: budget.note_buffer(60, now),
        lambda budget, now: budget.note_crowding(),
        lambda budget, now: budget.note_delay(0.3),
    ],
)
def test_the_budget_falls_while_the_radio_is_crowded_and_then_recovers(sign):
    budget, rates = RadioBudget(1000), []
    for now in range(60):
        if 20 <= now < 30:
            sign(budget, now)
        else:
            budget.note_buffer(95, now)
            budget.note_delay(0.02)
        budget.open(now)
        rates.append(budget.rate)
    assert (rates[19], rates[29], rates[59]) == (1000, 150, 1000)
