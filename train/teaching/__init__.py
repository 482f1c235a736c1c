"""From a base model and a few shots to a model of the user's classes."""
