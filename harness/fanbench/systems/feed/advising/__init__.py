"""From the model and a few trials to a recommendation."""
