"""Paints the viewers' fixations on the video, and plots their agreement with the model."""
