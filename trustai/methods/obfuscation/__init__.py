"""Authorship obfuscation: JAMDEC, StyleRemix, their baselines, and what attribution makes of them."""
