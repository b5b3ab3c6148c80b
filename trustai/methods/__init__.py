"""One folder per method. A method is found through its entry point, and imports no other."""
