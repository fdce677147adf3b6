"""Pure functions from histories to summaries, and from summaries to comparisons."""
