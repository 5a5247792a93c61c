#!lua flags=no-writes
-- The last archived id, then the log's events with these ids, as id, type, json, id, type, json, …
local log, archive = KEYS[1], KEYS[2]

local found = {redis.call('HGET', archive, 'through') or '0-0'}
for _, id in ipairs(ARGV) do
  local entry = redis.call('XRANGE', log, id, id)[1]
  if entry then
    local last = #found
    found[last + 1], found[last + 2], found[last + 3] = id, entry[2][2], entry[2][4]
  end
end
return found
