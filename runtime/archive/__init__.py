"""Runs over an archive: resuming, watching a folder, and clusters."""
