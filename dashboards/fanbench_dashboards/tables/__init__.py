"""One pure function for each table, from saved figures to rows of text."""
