"""The ranked feed, over the candidates of any strategy."""
