#!lua flags=no-writes
-- The first entries of each of these waiting lists. One reply costs the client far less than a pipeline's many.
local count = ARGV[1]

local found = {}
for index, waiting in ipairs(KEYS) do
  found[index] = redis.call('LRANGE', waiting, 0, count - 1)
end
return found
