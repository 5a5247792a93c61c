"""The tools, a module to a kit. `core` is what every agent has."""
