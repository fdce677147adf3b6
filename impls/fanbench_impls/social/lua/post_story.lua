-- Ids are padded to one length, so that they compare as text.
local story, stories, latest = unpack(KEYS)
local id, author, entry, body, oldest_live, ttl_ms = unpack(ARGV)

redis.call('HSET', story, 'author', author, 'body', body)
redis.call('PEXPIRE', story, ttl_ms)
redis.call('ZREMRANGEBYLEX', stories, '-', '(' .. oldest_live)
redis.call('ZADD', stories, 0, entry)
redis.call('PEXPIRE', stories, ttl_ms)
if (redis.call('HGET', latest, author) or '') < id then redis.call('HSET', latest, author, id) end
