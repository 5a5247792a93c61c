"""Rocket.Chat and Slack behind one protocol. Who may speak, and what is retried, is decided above."""
