"""The few-shot detector and its parts."""
