local story, viewers, seen = unpack(KEYS)
local id, viewer, most_viewers, ttl_ms = unpack(ARGV)

-- Nothing is written for a story that has gone, which would bring its keys back.
local author = redis.call('HGET', story, 'author')
if not author then return 0 end
redis.call('ZADD', viewers, redis.call('HINCRBY', story, 'views', 1), viewer)
redis.call('ZREMRANGEBYRANK', viewers, 0, -1 - most_viewers)
redis.call('PEXPIRE', viewers, redis.call('PTTL', story))
if (redis.call('HGET', seen, author) or '') < id then redis.call('HSET', seen, author, id) end
redis.call('PEXPIRE', seen, ttl_ms)
return 1
