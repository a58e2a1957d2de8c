"""A recording's codes as signals: their events, and their names from a few labels. No Keras."""
