"""From labelled images to training batches."""
