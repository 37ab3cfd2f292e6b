"""Live sources, which deliver only their newest frame: cameras and network streams."""
