-- A plain follow (bit 1 alone) is in `sources`; any other mix of bits is in `hidden`.
local sources, hidden, filtered, changes = unpack(KEYS, 3)
local author, packed_author, relation, on, job = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4] == '1', ARGV[5]
local filter_bit = ARGV[6]

local packed, width, at = find_source(sources, packed_author)
local before = at and 1 or tonumber(redis.call('HGET', hidden, author)) or 0
local after = on and bit.bor(before, relation) or bit.band(before, bit.bnot(relation))
if after == before then return end

if after == 1 then
  if width == 4 and string.sub(packed_author, 5) ~= HIGH_HALF then
    packed, width = string.gsub(packed, '....', '%0' .. HIGH_HALF) .. '\0', 8
  end
  redis.call('SET', sources, string.sub(packed_author, 1, width) .. packed)
elseif at and #packed < 2 * width then
  redis.call('DEL', sources)
elseif at then
  redis.call('SET', sources, string.sub(packed, 1, at - 1) .. string.sub(packed, at + width))
end
if after > 1 then redis.call('HSET', hidden, author, after) else redis.call('HDEL', hidden, author) end
if after ~= 1 and filter_bit ~= '' and redis.call('SETBIT', filtered, filter_bit, 1) == 0 then
  record_change(changes, 'F' .. filter_bit)
end
enqueue(job, 1)
