"""The foveate application: the command line (`cli`), playback (`player`) and the Qt `window`."""
