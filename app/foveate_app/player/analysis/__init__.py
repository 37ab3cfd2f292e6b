"""Per-source data that the panels display: regions, time series, tracks and contribution tables."""
