"""Rules that read an English response: its answer, and the divisors, flights or people that it names."""
