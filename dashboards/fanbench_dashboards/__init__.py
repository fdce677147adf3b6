"""Draws saved runs as one offline HTML page."""
