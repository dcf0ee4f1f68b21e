"""Fits the post-filter to a detector: pairs of clean and coded frames, losses, the loop."""
