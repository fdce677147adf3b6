local groups, group_of, first_group, members = unpack(KEYS)
local follower, group, capacity = ARGV[1], ARGV[2], tonumber(ARGV[3])

if capacity then
  if redis.call('HEXISTS', group_of, follower) + redis.call('SISMEMBER', first_group, follower) > 0 then
    return 1
  end
  if redis.call('SCARD', members) >= capacity then return 0 end
  redis.call('HSET', groups, 'current', group)
  if group ~= '0' then redis.call('HSET', group_of, follower, group) end
end
if redis.call('SADD', members, follower) == 1 then
  redis.call('HINCRBY', groups, group, 1)
  redis.call('HINCRBY', groups, 'total', 1)
end
return 1
