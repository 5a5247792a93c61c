"""YouTrack. Code does the paging, counting and grouping, within the projects that a profile was given."""
