#!lua flags=allow-oom
-- Drops the archived events from the log, and says where they went.
local archive, log = KEYS[1], KEYS[2]
local id, through, events, first_kept = unpack(ARGV)

if redis.call('HGET', archive, 'id') ~= id then return redis.error_reply('ERR the fleet has another archive') end
redis.call('HSET', archive, 'through', through, 'events', events)
return redis.call('XTRIM', log, 'MINID', first_kept)
