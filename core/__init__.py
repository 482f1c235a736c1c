"""The values that all parts speak."""
