"""A trained model: its scaling and networks, prediction, intervals and the file format."""
