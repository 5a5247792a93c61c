"""A profile's folder: `SOUL.md`, and `skills/<name>/SKILL.md`."""
