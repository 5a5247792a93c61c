"""The terminal chat: one conversation, on a screen or in a pipe."""
