"""Pages for people: participants in a study, and raters of a run."""
