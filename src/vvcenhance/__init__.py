"""Make VVC-compressed video easier for object detectors."""
