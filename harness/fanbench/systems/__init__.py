"""One folder for each system under test: its contract, dataset, traffic and checker."""
