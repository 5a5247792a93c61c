#!lua flags=no-writes
-- For each field of a table: its record, 0 if it has none, or 1 if the archive may have it.
local filter, key, gone = unpack(KEYS)

local found = {}
for index, field in ipairs(ARGV) do
  found[index] = redis.call('HGET', key, field)
    or (redis.call('SISMEMBER', gone, field) == 0 and is_marked(filter, key .. '\n' .. field) and 1)
    or 0
end
return found
