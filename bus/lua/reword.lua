#!lua flags=allow-oom
-- Replaces the text of one piece of unfinished work, if it is still where it was seen.
local key, kind, old, new, call = KEYS[1], ARGV[1], ARGV[2], ARGV[3], redis.call

if kind == 'RPUSH' then
  local place = call('LPOS', key, old)
  if place then call('LSET', key, place, new) end
elseif kind == 'HSET' then
  if call('HGET', key, ARGV[4]) == old then call('HSET', key, ARGV[4], new) end
else
  -- A worker that holds the old entry finds it gone, so what it made of the old text is dropped.
  local entry = call('XRANGE', key, ARGV[4], ARGV[4])[1]
  if entry then
    entry[2][2] = new
    call('XADD', key, '*', unpack(entry[2]))
    call('XDEL', key, entry[1])
    call('XACK', key, 'workers', entry[1])
  end
end
return 0
