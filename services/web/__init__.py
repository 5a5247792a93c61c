"""The web worker: a source that serves the HTTP API, health and metrics."""
