"""Reading tables, and turning their columns and rows into arrays to train on."""
