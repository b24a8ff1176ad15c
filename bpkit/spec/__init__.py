"""Specs: their models, their JSON Schema, and loading them with every problem named at once."""
