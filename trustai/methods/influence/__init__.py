"""Influence diagnostics: which rows made a model say this, and would it survive dropping a few?"""
