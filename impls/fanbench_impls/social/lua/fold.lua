local pending, counters = unpack(KEYS)

local changes = redis.call('HGETALL', pending)
for i = 1, #changes, 2 do redis.call('HINCRBY', counters, changes[i], changes[i + 1]) end
redis.call('DEL', pending)
