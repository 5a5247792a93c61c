"""Servers that stand in for outside services, faults included."""
