#!lua flags=allow-oom
-- Drops the archived ids from the start of these listings.
local filter, through = KEYS[1], ARGV[1]  -- then the listings

for index = 2, #KEYS do
  local listing = KEYS[index]
  mark(filter, listing)
  local first = redis.call('LINDEX', listing, 0)
  while first and not is_after(first, through) do
    redis.call('LPOP', listing)
    first = redis.call('LINDEX', listing, 0)
  end
end
return 0
