"""The rate-accuracy sweep: its inputs, jobs, cache, figures and report."""
