"""Compiled code on plain arrays. Nothing here knows a label."""
