"""Video files and live streams."""
