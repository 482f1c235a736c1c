"""Detection with an exported model. Nothing here imports PyTorch."""
