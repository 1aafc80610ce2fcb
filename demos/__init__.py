"""Short programs on the public API, run by `weightmax demo NAME`."""
