"""Widgets and utilities that the whole window shares: actions, controls, the theme and tooltips."""
