"""Where links are kept."""
