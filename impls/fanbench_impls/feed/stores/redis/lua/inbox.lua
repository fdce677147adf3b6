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

-- Merges entries in any order into the first `count`, rewriting only the end of the inbox. Returns the new count.
local function merge(key, count, floor, late)
  local ids, by_id = {}, {}
  for at = 1, #late, 16 do
    local id = decode('>d', late, at)
    if id > floor and not by_id[id] then ids[#ids + 1], by_id[id] = id, sub(late, at, at + 15) end
  end
  table.sort(ids)

  local first, old, reach = count, '', 4
  while first > 0 and ids[1] and (old == '' or decode('>d', old) > ids[1]) do
    first, reach = math.max(0, count - reach), reach * 8
    old = entries_of(key, first, count)
  end
  local pieces, copied, at = {}, 1, 1
  for _, id in ipairs(ids) do
    while at < #old and decode('>d', old, at) < id do at = at + 16 end
    if at > #old or decode('>d', old, at) > id then
      pieces[#pieces + 1], copied = sub(old, copied, at - 1) .. by_id[id], at
    end
  end
  local merged = table.concat(pieces) .. sub(old, copied)
  if #merged == #old + #late then
    call('SETRANGE', key, HEADER + first * 16, merged)
  else
    call('SET', key, call('GETRANGE', key, 0, HEADER + first * 16 - 1) .. merged, 'KEEPTTL')
  end
  return count + #pieces
end

-- Puts what was appended in order, and leaves the header to the caller. Returns the count and, if nothing had
-- to move, the entries from `wanted` before the appended ones to the end.
local function put_in_order(key, count, floor, wanted)
  local known = math.min(count, wanted)
  local tail = call('GETRANGE', key, HEADER + (count - known) * 16, '-1')
  local previous = known > 0 and decode('>d', tail, known * 16 - 15) or floor
  for at = known * 16 + 1, #tail, 16 do
    local id = decode('>d', tail, at)
    if id <= previous then return merge(key, count - known + (at - 1) / 16, floor, sub(tail, at)) end
    previous = id
  end
  return count - known + #tail / 16, tail
end
