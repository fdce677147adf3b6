local posts, latest, timeline, changes = unpack(KEYS)
local post_id, author, entry = unpack(ARGV)

if redis.call('ZREM', timeline, entry) == 0 then return 0 end
redis.call('HDEL', posts, post_id)
local newest = redis.call('ZRANGE', timeline, -1, -1)[1]
if newest then redis.call('HSET', latest, author, newest) else redis.call('HDEL', latest, author) end
record_change(changes, 'D' .. entry)
return 1
