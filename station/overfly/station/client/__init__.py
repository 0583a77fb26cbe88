"""The ground's end of the link: subscribing, and pushing a model."""
