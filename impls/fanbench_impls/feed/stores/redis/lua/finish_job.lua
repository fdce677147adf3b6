-- After the first three arguments come pairs of counter and amount, then pairs of job and weight.
local jobs, backlog, counts = unpack(KEYS)
local group, ticket, counters = ARGV[1], ARGV[2], tonumber(ARGV[3])

for i = 4, 2 + counters * 2, 2 do redis.call('HINCRBY', counts, ARGV[i], ARGV[i + 1]) end
if redis.call('XACK', jobs, group, ticket) == 0 then return end
redis.call('XDEL', jobs, ticket)
redis.call('HINCRBY', backlog, 'total', -redis.call('HGET', backlog, ticket))
redis.call('HDEL', backlog, ticket)
for i = 4 + counters * 2, #ARGV, 2 do enqueue(ARGV[i], ARGV[i + 1]) end
