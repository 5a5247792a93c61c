-- Shared: whether one event's id comes after another's.
local function is_after(one, other)
  local ms, sequence = one:match('^(%d+)-?(%d*)')
  local other_ms, other_sequence = other:match('^(%d+)-?(%d*)')
  if ms ~= other_ms then return (tonumber(ms) or 0) > (tonumber(other_ms) or 0) end
  return (tonumber(sequence) or 0) > (tonumber(other_sequence) or 0)
end
