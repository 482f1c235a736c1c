"""All that needs a GPU. `make gpu` runs it."""
