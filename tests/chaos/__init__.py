"""A seeded run of real processes under faults, and a checker that judges it from outside."""
