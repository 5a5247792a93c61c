#!lua flags=allow-oom
-- Notes that the archive holds these listings and records.
for _, name in ipairs(ARGV) do mark(KEYS[1], name) end
return 0
