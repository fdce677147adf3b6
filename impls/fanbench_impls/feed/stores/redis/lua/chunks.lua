-- An author's followers, for scripts whose last three keys are the group sizes, the chunks and the chunks' names.
-- A list is sorted by id and cut into chunks, so that a change rewrites one chunk however long the list is.
-- schema.py has the layout. Ids come as 8 bytes, and are kept as 4 until a chunk gets one that needs more.
local call, decode, encode, sub = redis.call, struct.unpack, struct.pack, string.sub
local sizes, chunks, names = unpack(KEYS, #KEYS - 2)
local INDEX, ZEROS, MOST_RECORDS = '\255\255\255\255', '\0\0\0\0', 512

-- Returns the place where this id is or would be, with `found` set to what follows the id if it is there.
local function find(list, id)
  local name = call('ZREVRANGEBYLEX', names, '[' .. list .. id, '[' .. list, 'LIMIT', 0, 1)[1] or list .. ZEROS .. ZEROS
  local chunk = call('HGET', chunks, name) or ZEROS .. ZEROS .. '\4'
  local width, records, extra = chunk:byte(9), sub(chunk, 10), list == INDEX and 4 or 0
  local high, low = decode('>I4I4', id)
  if width == 4 and high > 0 then width, records = 8, records:gsub(string.rep('.', 4 + extra), ZEROS .. '%0') end

  local size = width + extra
  local first, last = 0, #records / size
  while first < last do
    local middle = math.floor((first + last) / 2)
    local its_high = width == 8 and decode('>I4', records, middle * size + 1) or 0
    local its_low = decode('>I4', records, middle * size + width - 3)
    if its_high < high or (its_high == high and its_low < low) then first = middle + 1 else last = middle end
  end
  local at, stored = first * size, sub(id, -width)
  local found = sub(records, at + 1, at + width) == stored and sub(records, at + width + 1, at + size)
  return {name = name, next = sub(chunk, 1, 8), records = records, at = at, id = stored, size = size, found = found}
end

-- Puts the id at its place, followed by `extra`; without `extra`, takes the id out.
local function put(place, extra)
  local after = sub(place.records, place.at + 1 + (place.found and place.size or 0))
  local records = sub(place.records, 1, place.at) .. (extra and place.id .. extra or '') .. after
  local following, width = place.next, string.char(#place.id)
  if #records > MOST_RECORDS * place.size then
    local half = MOST_RECORDS / 2 * place.size
    following = sub(ZEROS .. sub(records, half + 1, half + #place.id), -8)
    local name = sub(place.name, 1, 4) .. following
    call('HSET', chunks, name, place.next .. width .. sub(records, half + 1))
    call('ZADD', names, 0, name)
    records = sub(records, 1, half)
  end
  call('HSET', chunks, place.name, following .. width .. records)
end

local function size_of(group)
  return tonumber(call('HGET', sizes, group)) or 0
end

-- Returns whether that changed the group.
local function set_member(group, follower, is_member)
  local place = find(encode('>I4', group), follower)
  if is_member == (place.found ~= false) then return false end
  put(place, is_member and '')
  call('HINCRBY', sizes, group, is_member and 1 or -1)
  call('HINCRBY', sizes, 'total', is_member and 1 or -1)
  return true
end

-- Group 0 is left out of the index, so that most authors need none.
local function set_index(follower, group)
  local place = find(INDEX, follower)
  if group > 0 or place.found then put(place, group > 0 and encode('>I4', group)) end
end
