"""The self-contained HTML report: per-source data collection, charts, and the page itself."""
