"""What an implementation may know."""
