"""Measurements of speed. Their figures and method are in docs/performance.md."""
