"""The parts of the accuracy benchmark."""
