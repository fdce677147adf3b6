"""One module for each command; the only place that joins harness, implementations and dashboards."""
