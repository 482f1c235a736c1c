"""Base training and teaching, in PyTorch."""
