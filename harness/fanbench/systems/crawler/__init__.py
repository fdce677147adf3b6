"""A crawler makes its own requests, so the harness plays the web, and judges by what the web saw."""
