"""The delay of `store.rtt`: relays between the services and their servers."""
