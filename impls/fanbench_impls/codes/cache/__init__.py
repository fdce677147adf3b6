"""The cache: its policy, where it keeps entries, and the clients that reach Redis."""
