"""What an implementation of the crawler may know: the contract and the settings."""
