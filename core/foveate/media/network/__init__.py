"""Network input: resolves a URL to a downloaded file or an open container, over HTTP or FFmpeg."""
