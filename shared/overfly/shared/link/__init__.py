"""What both ends of the link share: endpoints, keys, sockets, packets (docs/reference/wire-format.md)."""
