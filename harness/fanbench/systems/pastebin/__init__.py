"""The pastebin."""
