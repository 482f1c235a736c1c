"""The examples that a model is taught from: picking them, checking the model on them, and keeping them."""
