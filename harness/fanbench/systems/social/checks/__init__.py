"""One check for each feature. `during` judges the sampled replies, and `afterwards` asks and judges at once."""
