"""Old events and idle records, moved from Redis to a folder. Every reader goes through both."""
