"""Label files in, scores out."""
