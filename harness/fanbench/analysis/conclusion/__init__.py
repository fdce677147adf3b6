"""Works out the few sentences with which a result opens."""
