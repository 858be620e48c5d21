"""The parts of `plotting`."""
