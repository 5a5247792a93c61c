"""The agent worker: a doer that makes one model call."""
