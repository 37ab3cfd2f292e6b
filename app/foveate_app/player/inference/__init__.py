"""The model thread, and the controllers through which the GUI thread changes the model."""
