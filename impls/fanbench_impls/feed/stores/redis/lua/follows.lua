local sources, hidden = unpack(KEYS)
local author, packed_author = unpack(ARGV)

local bits = redis.call('HGET', hidden, author)
if bits then return bits % 2 end
local _, _, at = find_source(sources, packed_author)
return at and 1 or 0
