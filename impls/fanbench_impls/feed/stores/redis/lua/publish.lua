local posts, latest, timeline, groups, celebrities, versions, changes = unpack(KEYS, 3)
local post_id, author, entry, body, job, listed = unpack(ARGV)

redis.call('HSET', posts, post_id, body)
redis.call('ZADD', timeline, 0, entry)
-- Another process may have stored a later id first.
redis.call('HSET', latest, author, redis.call('ZRANGE', timeline, -1, -1)[1])
-- A long body is left for each process to fetch, which bounds the change feed's bytes.
record_change(changes, 'P' .. entry .. (#body <= 1024 and body or ''))
if listed == '1' or redis.call('SISMEMBER', celebrities, author) == 1 then
  redis.call('SADD', celebrities, author)
  local newest = redis.call('ZRANGE', versions, -1, -1, 'WITHSCORES')[2] or 0
  -- From the clock at the least, so that versions still rise after a restart has emptied the server.
  local now = redis.call('TIME')
  redis.call('ZADD', versions, math.max(newest + 1, now[1] * 1000 + math.floor(now[2] / 1000)), author)
end
enqueue(job, redis.call('HGET', groups, 'total'))
