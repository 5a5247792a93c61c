#!lua flags=no-writes
-- All unfinished work at one moment: the log's last id, then the commands that would put the work back.
-- The queues' keys are found here, because they change too fast to be listed first.
local log, backlog, timers, timer_actions = unpack(KEYS)
local prefix, call = ARGV[1], redis.call

local last = call('XREVRANGE', log, '+', '-', 'COUNT', 1)[1]
local found = {last and last[1] or '0-0'}
local function add(command, key, ...) found[#found + 1] = {command, key:sub(#prefix + 1), ...} end

for _, stream in ipairs(call('HKEYS', backlog)) do
  local queue = stream:sub(#prefix + #'queue:' + 1)
  add('HSET', backlog, queue, call('HGET', backlog, stream))
  for _, entry in ipairs(call('XRANGE', stream, '-', '+')) do add('XADD', stream, entry[1], unpack(entry[2])) end
  local held = prefix .. 'held:' .. queue
  for _, key in ipairs(call('SMEMBERS', held)) do
    add('SADD', held, key)
    local waiting = prefix .. 'waiting:' .. queue .. '|' .. key
    for _, entry in ipairs(call('LRANGE', waiting, 0, -1)) do add('RPUSH', waiting, entry) end
  end
end
for _, name in ipairs(call('ZRANGE', timers, 0, -1)) do
  add('ZADD', timers, call('ZSCORE', timers, name), name)
  add('HSET', timer_actions, name, call('HGET', timer_actions, name) or '')
end
return found
