"""What the shortener and the pastebin share: both store an item, hand out a code, and serve the item by it."""
