"""What an implementation of the social product may know: the contract, the settings and the seed file."""
