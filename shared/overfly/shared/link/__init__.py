"""What both ends of the radio link share: endpoints, keys, sockets and packets (docs/wire-format.md)."""
