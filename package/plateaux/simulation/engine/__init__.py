"""Carry out a study: split it into tasks, train the runs, and keep their records."""
