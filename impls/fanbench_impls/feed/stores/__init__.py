"""The feed's ports on each store."""
