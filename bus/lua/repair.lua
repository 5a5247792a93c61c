#!lua
-- Sets cells to what the log says, unless they have changed since they were looked at.
-- KEYS  each cell's key and its set of deleted fields.  ARGV  the log's last id then, and the cells as JSON.
local last, call = ARGV[1], redis.call

local function relist(key, ids)
  local old = call('LRANGE', key, 0, -1)
  call('DEL', key)
  for id in ids:gmatch('%S+') do call('RPUSH', key, id) end
  for _, id in ipairs(old) do
    if id:match('^%d+-%d+$') and is_after(id, last) then call('RPUSH', key, id) end
  end
end

for index, each in ipairs(cjson.decode(ARGV[2])) do
  local key, gone = KEYS[2 * index - 1], KEYS[2 * index]
  local field, seen, kind, wanted = unpack(each)
  local found, value = cell(key, field)
  if found ~= kind then
    call('UNLINK', key)
    seen = value
  end
  if kind == 'list' then
    relist(key, wanted)
  elseif value == seen and wanted ~= '' then
    if kind == 'zset' then call('ZADD', key, wanted, field) else call('HSET', key, field, wanted) end
    call('SREM', gone, field)
  elseif value == seen and kind ~= 'none' then
    call(kind == 'zset' and 'ZREM' or 'HDEL', key, field)
  end
end
return 0
