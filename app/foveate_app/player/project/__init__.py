"""The user's work on a source: the project file, and the automatic session state. No Qt."""
