#!lua flags=no-writes
-- The log's next page, as '0-0', id, type, json, id, … Or only the last archived id, if the page is there.
local log, archive = KEYS[1], KEYS[2]
local after, last, count = unpack(ARGV)

local through = redis.call('HGET', archive, 'through')
if through and is_after(through, after) then return {through} end
local found = {'0-0'}
for _, entry in ipairs(redis.call('XRANGE', log, '(' .. after, last, 'COUNT', count)) do
  local at = #found
  found[at + 1], found[at + 2], found[at + 3] = entry[1], entry[2][2], entry[2][4]
end
return found
