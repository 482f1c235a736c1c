"""Finding the images of label files."""
