"""Where pastes are kept."""
