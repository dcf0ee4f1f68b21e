"""VTM, VVenC and x265 behind one interface."""
