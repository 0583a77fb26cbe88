"""The ground side: subscriber, exports, simulator and demo."""

from overfly.station.subscriber import Link, Subscriber

__all__ = ["Link", "Subscriber"]
