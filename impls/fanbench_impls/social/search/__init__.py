"""Search of posts. Both engines are given the same words, so they must give the same answers."""
