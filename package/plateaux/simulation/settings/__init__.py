"""The declared settings of a network, a loss and an optimizer."""
