"""Runs a fleet: `fleet` supervises Redis and the `processes`, and in each a `host` runs its workers."""
