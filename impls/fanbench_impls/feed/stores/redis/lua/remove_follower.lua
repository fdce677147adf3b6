local follower, group = ARGV[1], tonumber(ARGV[2])

if not group then
  group = decode('>I4', find(INDEX, follower).found or ZEROS)
  set_index(follower, 0)
end
set_member(group, follower, false)
