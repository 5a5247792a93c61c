"""Redis Streams: one log, a queue per worker, and one atomic commit. It knows no department."""
