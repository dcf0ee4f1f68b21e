"""The RRDB post-filter and its weight files."""
