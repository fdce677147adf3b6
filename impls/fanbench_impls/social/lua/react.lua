-- The third key, given for a like, is the liker's own index.
local reactions, counters, liked = unpack(KEYS)
local member, entry, counter, change = unpack(ARGV)

local function set(index, value)
  if change == '1' then return redis.call('ZADD', index, 0, value) end
  return redis.call('ZREM', index, value)
end

if set(reactions, member) == 0 then return 0 end
if liked then set(liked, entry) end
redis.call('HINCRBY', counters, counter, change)
return 1
