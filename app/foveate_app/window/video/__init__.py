"""The video view: its painting, its mouse tools and the selection."""
