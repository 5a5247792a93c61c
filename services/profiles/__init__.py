"""Profiles as files: an entry in the charter, and a folder with `SOUL.md` and `skills/<name>/SKILL.md`."""
