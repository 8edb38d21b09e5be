"""IR and works to decisions."""
