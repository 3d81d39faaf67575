"""The weights' path, and the curvature of the loss where it ends."""
