"""Dialogs: file choosers, questions, the camera chooser and the help."""
