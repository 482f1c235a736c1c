"""Where finds go."""
