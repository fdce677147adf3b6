"""The feed with what surrounds it: engagement, ranking, stories, trending, explore, search, notifications, media."""
