-- Returns a page oldest first, after the floor if the page is short; nil unless the inbox is whole and alive.
-- One argument holds all the numbers, since each argument costs more than unpacking them. `before` is 0 for a first page.
local key = KEYS[1]
local before, limit, now, alive_since, life, renewal = decode('>dddddd', ARGV[1])

local count, token, last_read, floor = header_of(key)
if token ~= 0 or last_read < alive_since then return nil end
local tail
count, tail = put_in_order(key, count, floor, limit)
call('SETRANGE', key, '1', encode('>I3I4d', count, 0, now))
if now - now % renewal > last_read then call('PEXPIRE', key, life) end

if before > 0 then
  local below = 0
  while below < count do
    local middle = math.floor((below + count) / 2)
    if decode('>d', entries_of(key, middle, middle + 1)) < before then below = middle + 1 else count = middle end
  end
  tail = entries_of(key, math.max(0, count - limit), count)
end
return count < limit and encode('>d', floor) .. tail or sub(tail, -16 * limit)
