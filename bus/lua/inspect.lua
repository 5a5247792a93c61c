#!lua flags=no-writes
-- These cells as they stand, all at one moment: the log's last id, then {kind, value, is deleted} for each.
-- KEYS  the log, then each cell's key and its set of deleted fields.  ARGV  each cell's field.
local last = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]

local found = {last and last[1] or '0-0'}
for index, field in ipairs(ARGV) do
  local kind, value = cell(KEYS[2 * index], field)
  found[index + 1] = {kind, value, redis.call('SISMEMBER', KEYS[2 * index + 1], field)}
end
return found
