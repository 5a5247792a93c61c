-- Shared: a Bloom filter of what the archive may hold, so that new work need not ask the archive.
-- It takes 2 MB however much it holds; a wrong "maybe" only costs a question.
local function bits_of(name)
  local digest = redis.sha1hex(name)
  return {tonumber(digest:sub(1, 6), 16), tonumber(digest:sub(7, 12), 16), tonumber(digest:sub(13, 18), 16)}
end

local function mark(filter, name)
  -- At its full size from the start: Redis would give a growing string spare room.
  if redis.call('EXISTS', filter) == 0 then redis.call('SETBIT', filter, 2 ^ 24 - 1, 0) end
  for _, bit in ipairs(bits_of(name)) do redis.call('SETBIT', filter, bit, 1) end
end

local function is_marked(filter, name)
  for _, bit in ipairs(bits_of(name)) do
    if redis.call('GETBIT', filter, bit) == 0 then return false end
  end
  return true
end
