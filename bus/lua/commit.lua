#!lua
-- The one way in which state changes. Each step is a guard and a list of operations: the operations
-- run only if the guard passes, and a guard passes only once. Payloads are opaque strings.
--
-- KEYS     the six below, then every other key that the steps name
-- ARGV[1]  JSON: the type that each key must have, if it exists
-- ARGV[2]  JSON: the steps, as bus/step.py builds them
-- Returns, for each step, its first event's id. That is '' if it has none or another committer won,
-- but a repeated `once` step gets the id from the first time.
local log, backlog, timers, timer_actions, timer_bell, spilled = unpack(KEYS, 1, 6)
local types, steps = cjson.decode(ARGV[1]), cjson.decode(ARGV[2])
local call, try, unpack, type = redis.call, redis.pcall, unpack, type
local SIZE = {hash = 'HLEN', list = 'LLEN', set = 'SCARD', stream = 'XLEN', string = 'STRLEN', zset = 'ZCARD'}

-- Lua cannot roll back, so whatever could fail midway is checked before the first write.
local sizes = {}  -- kept up to date for the waiting lists
for index, key in ipairs(KEYS) do
  local size = try(SIZE[types[index]], key)
  if type(size) == 'table' then
    return redis.error_reply('WRONGTYPE ' .. key .. ' is a ' .. call('TYPE', key).ok .. ', not a ' .. types[index])
  end
  sizes[key] = size
end

-- The sum of a command's replies for all of these values. unpack fails at 8,000 of them.
local function in_bulk(values, command)
  local sum = 0
  for from = 1, #values, 1000 do sum = sum + command(unpack(values, from, math.min(from + 999, #values))) end
  return sum
end

-- An entry is deleted when it is acknowledged, so only the first committer finds it. Where all of a queue's
-- entries were still pending, nobody has committed any, and they go together.
local inputs, all_won = {}, {}
for _, step in ipairs(steps) do
  local guard = step[1]
  if guard[1] == 'ack' then
    local ids = inputs[guard[2]] or {}
    inputs[guard[2]], ids[#ids + 1] = ids, guard[3]
  end
end
for queue, ids in pairs(inputs) do
  all_won[queue] = in_bulk(ids, function(...) return call('XACK', queue, 'workers', ...) end) == #ids
  if all_won[queue] then in_bulk(ids, function(...) return call('XDEL', queue, ...) end) end
end

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local growth = {}    -- queue -> the change in its backlog
local freed = {}     -- a queue's held keys -> those to take out, in one call at the end
local first          -- the id of the first event of the step under way
local last_id, last_type, last_json  -- its latest event

local guards, operations = {}, {}

function guards.ack(queue, id)
  return all_won[queue] or call('XDEL', queue, id) == 1
end

function guards.once(key)
  first = call('GET', key)
  return not first
end

function guards.due(name, action)
  local due = call('ZSCORE', timers, name)
  if not due or tonumber(due) > now then return false end
  if (call('HGET', timer_actions, name) or '') ~= action then return false end
  operations.cancel(name)
  return true
end

function operations.append(kind, json, ...)
  local id = call('XADD', log, '*', 'type', kind, 'json', json)
  for index = 1, select('#', ...) do call('RPUSH', (select(index, ...)), id) end
  first = first or id
  last_id, last_type, last_json = id, kind, json
end

-- A queue holds at most one entry for a key; later ones wait in that key's list.
function operations.enqueue(queue, held, waiting, key, earlier_entry)
  local text = earlier_entry or last_id .. '\n' .. last_type .. '\n0\n' .. last_json .. '\n' .. key
  local is_freed = freed[held] and freed[held][key]
  if is_freed or call('SADD', held, key) == 1 then
    if is_freed then freed[held][key] = nil end
    call('XADD', queue, '*', 'entry', text)
  else
    sizes[waiting] = call('RPUSH', waiting, text)
  end
  growth[queue] = (growth[queue] or 0) + 1
end

-- The key's entry is finished, and so are the `taken` that waited behind it.
function operations.release(queue, held, waiting, key, taken)
  if taken > 0 then call('LTRIM', waiting, taken, -1) end
  local behind = sizes[waiting] - taken - 1
  if behind >= 0 then
    call('XADD', queue, '*', 'entry', call('LPOP', waiting), 'behind', behind)
  else
    freed[held] = freed[held] or {}
    freed[held][key] = true
  end
  sizes[waiting] = behind > 0 and behind or 0
  growth[queue] = (growth[queue] or 0) - 1 - taken
end

function operations.schedule(name, action, due, delay)
  call('HSET', timer_actions, name, action)
  call('ZADD', timers, string.format('%d', math.max(due, now + delay)), name)
  if call('ZRANK', timers, name) == 0 and call('EXISTS', timer_bell) == 0 then
    call('RPUSH', timer_bell, 1)
  end
end

function operations.cancel(name)
  call('ZREM', timers, name)
  call('HDEL', timer_actions, name)
end

function operations.remember(key, seconds)
  call('SET', key, first or '', 'EX', seconds)
end

-- A copy in the archive must not bring a deleted record back.
function operations.delete(command, key, field, gone)
  call(command, key, field)
  if call('HEXISTS', spilled, key) == 1 then call('SADD', gone, field) end
end

-- A damaged count refuses to be added to. The log can mend it, but nothing brings back a batch that stops here.
function operations.add(key, field, amount)
  try('HINCRBY', key, field, amount)
end

operations.write = call

local results = {}
for index, step in ipairs(steps) do
  first = nil
  if guards[step[1][1]](unpack(step[1], 2)) then
    for position = 2, #step do operations[step[position][1]](unpack(step[position], 2)) end
  end
  results[index] = first or ''
end
for held, set in pairs(freed) do
  local keys = {}
  for key in pairs(set) do keys[#keys + 1] = key end
  in_bulk(keys, function(...) return call('SREM', held, ...) end)
end
for queue, change in pairs(growth) do
  if change ~= 0 then call('HINCRBY', backlog, queue, change) end
end
return results
