-- A reader's sources are one string of little-endian ids; relations.py has the layout. `author` has 8 bytes.
local HIGH_HALF = '\0\0\0\0'

-- Returns the string, the width of its ids, and the author's position if the author is in it.
local function find_source(key, author)
  local packed = redis.call('GET', key) or ''
  local width = 4 + 4 * (#packed % 2)
  if width == 4 and string.sub(author, 5) ~= HIGH_HALF then return packed, width, nil end
  local wanted, at = string.sub(author, 1, width), 0
  repeat at = string.find(packed, wanted, at + 1, true) until not at or (at - 1) % width == 0
  return packed, width, at
end
