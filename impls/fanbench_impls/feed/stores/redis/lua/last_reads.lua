-- Returns when each inbox was last read, or nil for a key that holds no inbox.
local times = {}
for at, key in ipairs(KEYS) do
  local count, _, last_read = header_of(key)
  times[at] = count and last_read or false
end
return times
