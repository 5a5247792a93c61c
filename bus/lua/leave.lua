#!lua flags=allow-oom
-- Ends this replica's leases now, so that others need not wait them out.
local queue, replicas = KEYS[1], KEYS[2]
local consumer, lease_ms = ARGV[1], ARGV[2]
local GROUP, ALL = 'workers', 1000000

redis.call('ZREM', replicas, consumer)
for _, pending in ipairs(redis.call('XPENDING', queue, GROUP, '-', '+', ALL, consumer)) do
  local id, deliveries = pending[1], pending[4]
  -- An entry that is handed back did not crash its worker, so this delivery does not count against it.
  redis.call('XCLAIM', queue, GROUP, consumer, 0, id,
    'IDLE', lease_ms, 'RETRYCOUNT', math.max(deliveries - 1, 0), 'JUSTID')
end
return 0
