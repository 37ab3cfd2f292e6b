"""The files that ship with foveate: profiles, the demo clip, the icon and the `objects` graph."""
