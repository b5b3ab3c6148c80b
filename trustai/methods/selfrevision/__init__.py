"""SelfReVision (Park, Fisher et al., 2025): a vision-language model criticises, revises and verifies its own plans."""
