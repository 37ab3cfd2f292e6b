"""The unit of Qt's wheel events."""

# Qt reports wheel rotation in eighths of a degree, and one notch is 15 degrees.
WHEEL_UNITS_PER_NOTCH = 120
