"""One pure function for each question, from saved figures to a Plotly figure."""
