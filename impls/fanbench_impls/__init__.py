"""Reference implementations of the systems that fanbench compares."""
