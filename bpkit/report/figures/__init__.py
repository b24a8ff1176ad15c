"""The figures: matplotlib without pyplot, one file for each subject."""
