"""Runs a network over a stream of frames."""
