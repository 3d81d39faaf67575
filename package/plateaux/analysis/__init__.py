"""From labelled runs, simulated or not, to labelled statistics."""
