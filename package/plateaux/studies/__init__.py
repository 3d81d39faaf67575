"""The two papers: what to run, and how each claim is judged."""
