"""Syntax tree to IR: checks, lint, diff and proofs."""
