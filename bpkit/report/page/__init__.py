"""The HTML pages: what each says, and how it is written."""
