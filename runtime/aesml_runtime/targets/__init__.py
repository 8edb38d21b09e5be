"""Thin hosts of one evaluator: batch, streaming and interactive."""
