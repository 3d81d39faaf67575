"""From settings to labelled runs, and measurements on the networks that they leave."""
