"""The ground side: subscriber, exports, simulator and demo."""
