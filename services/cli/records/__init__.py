"""Looking after the fleet's record: when it is archived, and what erasure takes out of it."""
