"""Benchmarks. Each is timed beside a baseline operation, so that ratios carry across machines."""
