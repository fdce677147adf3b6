-- An inbox is 16-byte slots: the floor, the entries oldest first, the trailer. Ids are compared as
-- two 32-bit halves, since Lua's numbers are doubles and its string order follows the locale.
local call, decode, encode, sub = redis.call, struct.unpack, struct.pack, string.sub
local NO_AUTHOR = string.rep('\0', 8)

local function compare(a, a_at, b, b_at)
  local a_high, a_low = decode('>I4I4', a, a_at)
  local b_high, b_low = decode('>I4I4', b, b_at)
  return a_high ~= b_high and a_high - b_high or a_low - b_low
end

-- Keeps the newest entries, and makes the next one the floor.
local function trim(key, kept, last_read, token)
  local slots = call('GETRANGE', key, -(kept + 2) * 16, -17)
  call('SET', key, sub(slots, 1, 8) .. NO_AUTHOR .. sub(slots, 17) .. encode('>dI4I4', last_read, kept, token), 'KEEPTTL')
end

-- Merges sorted entries, rewriting only the end of the inbox. Returns the new count.
local function merge(key, entries, last_read, count, token)
  local reach, first, old = 8
  repeat
    first = math.max(0, count - reach)
    old = call('GETRANGE', key, first * 16, (count + 1) * 16 - 1)
    reach = reach * 8
  until first == 0 or entries == '' or compare(old, 1, entries, 1) < 0

  local new_at = 1
  while new_at < #entries and compare(entries, new_at, old, 1) <= 0 do new_at = new_at + 16 end
  local pieces, copied, old_at = {}, 1, 1
  for at = new_at, #entries, 16 do
    while old_at < #old and compare(old, old_at, entries, at) < 0 do old_at = old_at + 16 end
    if old_at > #old or compare(old, old_at, entries, at) > 0 then
      pieces[#pieces + 1] = sub(old, copied, old_at - 1) .. sub(entries, at, at + 15)
      copied, count = old_at, count + 1
    end
  end
  call('SETRANGE', key, first * 16, table.concat(pieces) .. sub(old, copied) .. encode('>dI4I4', last_read, count, token))
  return count
end
