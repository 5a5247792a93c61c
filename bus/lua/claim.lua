#!lua flags=allow-oom
-- Takes over entries whose lease has run out. Returns {id, fields, earlier deliveries} for each.
local queue = KEYS[1]
local consumer, lease_ms, count = ARGV[1], ARGV[2], ARGV[3]
local GROUP, SUSPECT_DELIVERIES, FORGET_MS = 'workers', 3, 3600000

local claimed = {}
for _, pending in ipairs(redis.call('XPENDING', queue, GROUP, 'IDLE', lease_ms, '-', '+', count)) do
  local id, deliveries = pending[1], pending[4]
  -- An entry that may be what crashes its worker is tried alone, so that it takes no other with it.
  local suspect = deliveries >= SUSPECT_DELIVERIES
  if suspect and #claimed > 0 then break end
  local entry = redis.call('XCLAIM', queue, GROUP, consumer, lease_ms, id)[1]
  if entry then claimed[#claimed + 1] = {id, entry[2], deliveries} end
  if suspect then break end
end

-- Deleting a consumer strands its entries, so only one that has none is forgotten.
for _, fields in ipairs(redis.call('XINFO', 'CONSUMERS', queue, GROUP)) do
  local info = {}
  for index = 1, #fields, 2 do info[fields[index]] = fields[index + 1] end
  if info.pending == 0 and info.idle > FORGET_MS and info.name ~= consumer then
    redis.call('XGROUP', 'DELCONSUMER', queue, GROUP, info.name)
  end
end
return claimed
