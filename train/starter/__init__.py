"""The starter weights, their model card and the recipe that makes them."""
