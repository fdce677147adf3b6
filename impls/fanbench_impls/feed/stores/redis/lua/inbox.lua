-- schema.py has the layout. Ids are compared as the doubles that their bytes spell, since those have the same order,
-- and Lua's numbers could not hold the ids themselves.
local call, decode, encode, sub = redis.call, struct.unpack, struct.pack, string.sub
local HEADER, MARK = 24, 255

-- Returns the entries in order, the token, the last read and the floor; nothing if the key holds no inbox.
local function header_of(key)
  local header = call('GETRANGE', key, '0', '23')
  if header:byte() == MARK then return decode('>xI3I4dd', header) end
end

local function entries_of(key, first, last)
  return first < last and call('GETRANGE', key, HEADER + first * 16, HEADER + last * 16 - 1) or ''
end

-- Puts what was appended in order, and leaves the header to the caller. Returns the count, and the end of the inbox
-- with at least `wanted` entries if it has so many.
local function put_in_order(key, count, floor, wanted)
  local known = math.min(count, wanted)
  local first = count - known
  local tail = call('GETRANGE', key, HEADER + first * 16, '-1')
  local newest = known > 0 and decode('>d', tail, known * 16 - 15) or floor
  local runs, late, by_id, from
  for at = known * 16 + 1, #tail, 16 do
    local id = decode('>d', tail, at)
    if id > newest then
      newest = id
    else
      if not runs then runs, late, by_id, from = {}, {}, {}, 1 end
      runs[#runs + 1], from = sub(tail, from, at - 1), at + 16
      if id > floor and not by_id[id] then late[#late + 1], by_id[id] = id, sub(tail, at, at + 15) end
    end
  end
  if not runs then return first + #tail / 16, tail end

  -- Each late entry is put in its place among the others, unless it is there already.
  table.sort(late)
  local ordered, length, reach = table.concat(runs) .. sub(tail, from), first * 16 + #tail, 16
  while first > 0 and late[1] and decode('>d', ordered) > late[1] do
    local further = math.max(0, first - reach)
    ordered, first, reach = entries_of(key, further, first) .. ordered, further, reach * 8
  end
  local pieces, copied, below = {}, 0, 0
  for _, id in ipairs(late) do
    local above = #ordered / 16
    while below < above do
      local middle = (below + above - (below + above) % 2) / 2
      if decode('>d', ordered, middle * 16 + 1) < id then below = middle + 1 else above = middle end
    end
    if decode('>d', ordered, below * 16 + 1) ~= id then
      pieces[#pieces + 1], copied = sub(ordered, copied + 1, below * 16) .. by_id[id], below * 16
    end
  end
  tail = table.concat(pieces) .. sub(ordered, copied + 1)
  if first * 16 + #tail == length then
    call('SETRANGE', key, HEADER + first * 16, tail)
  else
    call('SET', key, call('GETRANGE', key, 0, HEADER + first * 16 - 1) .. tail, 'KEEPTTL')
  end
  return first + #tail / 16, tail
end
