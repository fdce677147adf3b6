"""The URL shortener."""
