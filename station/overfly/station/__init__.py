"""The ground side: subscriber, exports, simulator and demo."""

from overfly.station.client.subscriber import Link, Subscriber

__all__ = ["Link", "Subscriber"]
