"""Places on Earth: georeferencing, true lengths and bearings, and areas."""
