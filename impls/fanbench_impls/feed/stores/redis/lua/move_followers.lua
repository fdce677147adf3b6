local groups, group_of, source_members, target_members = unpack(KEYS, 3)
local source, target, capacity, job = unpack(ARGV, 1, 4)

local room = capacity - redis.call('SCARD', target_members)
for i = 5, #ARGV do
  if room > 0 and redis.call('SMOVE', source_members, target_members, ARGV[i]) == 1 then
    room = room - 1
    redis.call('HINCRBY', groups, source, -1)
    redis.call('HINCRBY', groups, target, 1)
    if target == '0' then redis.call('HDEL', group_of, ARGV[i]) else redis.call('HSET', group_of, ARGV[i], target) end
  end
end
enqueue(job, #ARGV - 4)
