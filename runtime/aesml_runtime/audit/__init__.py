"""The decision log, and the questions that governance puts to it."""
