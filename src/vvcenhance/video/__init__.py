"""Frames, and the files that hold them."""
