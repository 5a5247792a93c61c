#!lua flags=no-writes
-- For each cell: its record, 0 if it has none, or 1 if the archive may have it.
--
-- KEYS     the two below, then every key that the cells name
-- ARGV[1]  JSON: each cell's table, its field, and the set of what was deleted from that table
local filter, spilled, call = KEYS[1], KEYS[2], redis.call

local found = {}
for index, cell in ipairs(cjson.decode(ARGV[1])) do
  local key, field, gone = unpack(cell)
  found[index] = call('HGET', key, field)
    or call('HEXISTS', spilled, key) == 1
      and call('SISMEMBER', gone, field) == 0
      and is_marked(filter, key .. '\n' .. field)
      and 1
    or 0
end
return found
