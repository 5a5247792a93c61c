"""What a caller can do, whichever interface they come through. Every read is filtered by audience."""
