#!lua flags=allow-oom
-- Drops the records that are still as the archive has them.
local spilled, key, gone = unpack(KEYS)
local is_index = ARGV[1] == 'zset'  -- then field, value, field, value, …

for index = 2, #ARGV, 2 do
  local field, value = ARGV[index], ARGV[index + 1]
  if redis.call(is_index and 'ZSCORE' or 'HGET', key, field) == value then
    if is_index and tonumber(value) > tonumber(redis.call('HGET', spilled, key)) then
      redis.call('HSET', spilled, key, value)
    end
    redis.call(is_index and 'ZREM' or 'HDEL', key, field)
    redis.call('SREM', gone, field)
  end
end
return 0
