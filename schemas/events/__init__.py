"""Every event's body, a module to a subject."""
