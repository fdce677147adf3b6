"""What an implementation of the feed may know: the contract, the settings and the seed file."""
