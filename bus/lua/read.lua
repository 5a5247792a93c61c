#!lua flags=no-writes
-- The log's events with these ids, as id, type, json, id, type, json, …
local log = KEYS[1]

local found = {}
for _, id in ipairs(ARGV) do
  local entry = redis.call('XRANGE', log, id, id)[1]
  if entry then
    local last = #found
    found[last + 1], found[last + 2], found[last + 3] = id, entry[2][2], entry[2][4]
  end
end
return found
