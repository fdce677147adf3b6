"""The feed on PostgreSQL 13 or later, with its queue and its page cache."""
