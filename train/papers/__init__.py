"""Training the presets of the two papers."""
