"""Makers of the clips, models, detectors and encoders that the tests use."""
