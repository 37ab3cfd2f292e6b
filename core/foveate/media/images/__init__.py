"""Image files: decoding and encoding them, and sources whose frames are images."""
