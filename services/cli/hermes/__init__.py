"""Takes over a profile of Hermes Agent."""
