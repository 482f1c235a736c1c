"""The `bench` command: how fast a model runs on this device."""
