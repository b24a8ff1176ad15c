"""Stringing spec, data, engine and model together. The CLI and the Python API both call this."""
