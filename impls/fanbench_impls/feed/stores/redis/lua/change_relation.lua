-- A plain follow (bit 1 alone) is in `sources`; any other mix of bits is in `hidden`.
local sources, hidden = unpack(KEYS, 3)
local author, relation, on, job = ARGV[1], tonumber(ARGV[2]), ARGV[3] == '1', ARGV[4]

local before = tonumber(redis.call('HGET', hidden, author)) or redis.call('SISMEMBER', sources, author)
local after = on and bit.bor(before, relation) or bit.band(before, bit.bnot(relation))
if after == before then return end
redis.call(after == 1 and 'SADD' or 'SREM', sources, author)
if after > 1 then redis.call('HSET', hidden, author, after) else redis.call('HDEL', hidden, author) end
enqueue(job, 1)
