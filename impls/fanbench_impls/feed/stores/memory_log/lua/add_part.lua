-- Adds a part to the draft, unless its writer's lease has run out.
local writer, draft = KEYS[1], KEYS[2]
if redis.call('GET', writer) ~= ARGV[1] then return 0 end
redis.call('PEXPIRE', writer, ARGV[2])
return redis.call('RPUSH', draft, ARGV[3])
