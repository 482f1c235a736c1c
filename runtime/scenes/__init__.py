"""Satellite scenes, read window by window through GDAL."""
