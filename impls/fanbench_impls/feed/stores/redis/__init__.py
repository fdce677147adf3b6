"""The feed on one Redis server, version 6.2 or later."""
