"""The bars above and below the video: tools, errors, the tour, playback controls and status."""
