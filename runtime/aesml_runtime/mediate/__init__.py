"""Mediate: tensors and declared taste become verdicts and a selection."""
