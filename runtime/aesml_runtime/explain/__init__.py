"""Explain: the record of a decision, as data and as plain sentences."""
