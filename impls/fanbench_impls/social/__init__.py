"""The social product: features that sit beside, or on top of, any strategy of the feed."""
