-- Shared: a view key's type, and what it holds under a field ('' for nothing). A listing is one cell.
local function cell(key, field)
  local kind = redis.call('TYPE', key).ok
  if kind == 'list' then return kind, table.concat(redis.call('LRANGE', key, 0, -1), ' ') end
  local command = ({hash = 'HGET', zset = 'ZSCORE'})[kind]
  return kind, command and redis.call(command, key, field) or ''
end
