local follower, group, capacity = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

if capacity then
  if find(INDEX, follower).found or find(ZEROS, follower).found then return 1 end
  if size_of(group) >= capacity then return 0 end
  call('HSET', sizes, 'current', group)
  set_index(follower, group)
end
set_member(group, follower, true)
return 1
