"""Data only: events, the charter, settings, and the table of who receives which event."""
