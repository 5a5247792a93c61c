#!lua flags=allow-oom
-- Puts a rewritten copy in the log's place, with whatever has been appended since the copy was made.
local log, copy = KEYS[1], KEYS[2]
local last, length = ARGV[1], tonumber(ARGV[2])

local newer = redis.call('XRANGE', log, '(' .. last, '+')
if redis.call('XLEN', copy) ~= length or redis.call('XLEN', log) ~= length + #newer then
  return redis.error_reply('ERR the log changed under its copy, and was left as it is')
end
for _, entry in ipairs(newer) do redis.call('XADD', copy, entry[1], unpack(entry[2])) end
redis.call('PERSIST', copy)
redis.call('UNLINK', log)
return redis.call('RENAME', copy, log)
