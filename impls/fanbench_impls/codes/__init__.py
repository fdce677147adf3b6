"""What the shortener and the pastebin share: short codes, and a cache in front of what they stand for."""
