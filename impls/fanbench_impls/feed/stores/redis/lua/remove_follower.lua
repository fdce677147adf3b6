-- Returns 0 if the follower was moved since the caller looked the group up.
local groups, group_of, members = unpack(KEYS)
local follower, group, remembered = unpack(ARGV)

if remembered == '1' and (redis.call('HGET', group_of, follower) or '0') ~= group then return 0 end
if redis.call('SREM', members, follower) == 1 then
  redis.call('HDEL', group_of, follower)
  redis.call('HINCRBY', groups, group, -1)
  redis.call('HINCRBY', groups, 'total', -1)
end
return 1
