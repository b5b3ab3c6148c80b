"""Whether a rewrite hides its author, and what that costs."""
