#!lua flags=allow-oom
-- Says that this replica is alive, and renews the leases that are still its own.
local queue, replicas = KEYS[1], KEYS[2]
local consumer, lease_ms = ARGV[1], tonumber(ARGV[2])  -- then the ids of its entries
local GROUP = 'workers'

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZADD', replicas, string.format('%d', now + lease_ms), consumer)
redis.call('ZREMRANGEBYSCORE', replicas, 0, string.format('%d', now))

for index = 3, #ARGV do
  local id = ARGV[index]
  -- XCLAIM alone would take back an entry that another replica has claimed.
  if #redis.call('XPENDING', queue, GROUP, id, id, 1, consumer) == 1 then
    redis.call('XCLAIM', queue, GROUP, consumer, 0, id, 'JUSTID')
  end
end
return 0
