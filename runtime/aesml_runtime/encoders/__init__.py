"""Works to clouds."""
