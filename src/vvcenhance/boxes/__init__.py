"""Detections, and the files that hold detections and labels."""
