#!lua flags=no-writes
-- The replies of one command, with the same arguments, on each of these keys.
local replies = {}
for index, key in ipairs(KEYS) do
  replies[index] = redis.call(ARGV[1], key, unpack(ARGV, 2))
end
return replies
