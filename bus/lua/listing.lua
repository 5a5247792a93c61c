#!lua flags=no-writes
-- {0, the ids asked for}, or {1, all that Redis has} if the archive may hold some of them.
local filter, listing = KEYS[1], KEYS[2]
local start, stop = tonumber(ARGV[1]), tonumber(ARGV[2])

local is_recent = start < 0 and stop < 0 and redis.call('LLEN', listing) >= -start
if is_recent or not is_marked(filter, listing) then
  return {0, redis.call('LRANGE', listing, ARGV[1], ARGV[2])}
end
return {1, redis.call('LRANGE', listing, 0, -1)}
