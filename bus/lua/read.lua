#!lua flags=no-writes
-- For each id: its event's type, a line break and its JSON; else 1 if it is old enough to be archived, or 0.
local log, archive = KEYS[1], KEYS[2]
local through = redis.call('HGET', archive, 'through')

local found = {}
for index, id in ipairs(ARGV) do
  local entry = redis.call('XRANGE', log, id, id)[1]
  found[index] = entry and entry[2][2] .. '\n' .. entry[2][4] or through and not is_after(id, through) and 1 or 0
end
return found
