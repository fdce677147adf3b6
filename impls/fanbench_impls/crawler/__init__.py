"""A polite crawler with a frontier in Redis, and a search over what it has fetched."""
