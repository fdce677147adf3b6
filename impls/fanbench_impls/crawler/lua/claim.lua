local token, most, lease_ms = unpack(ARGV, 2, 4)

if now >= tonumber(redis.call('HGET', crawl, 'ends') or 0) then return {math.floor(now), -1} end
for _, url in ipairs(redis.call('ZRANGEBYSCORE', revisits, '-inf', now, 'LIMIT', 0, 500)) do
  redis.call('ZREM', revisits, url)
  enqueue(url:match('^https?://[^/]+'), url, at_the_back())
end
for _, origin in ipairs(redis.call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, 500)) do
  redis.call('ZREM', due, origin)
  redis.call('HDEL', leases, origin)
  local best = redis.call('ZRANGE', queue_of(origin), 0, 0, 'WITHSCORES')[2]
  if best then wake(origin, best) end
end

local reply, taken = {math.floor(now), -1}, redis.call('ZPOPMIN', ready, most)
for i = 1, #taken, 2 do
  local origin = taken[i]
  local url, delay = redis.call('ZRANGE', queue_of(origin), 0, 0)[1], redis.call('HGET', prefix .. 'delays', origin)
  redis.call('ZADD', due, now + lease_ms + (delay or 0), origin)
  redis.call('HSET', leases, origin, token)
  reply[#reply + 1] = {origin, url, tonumber(redis.call('HGET', depths, url)), delay, redis.call('HGET', records, url)}
end
local next_due = redis.call('ZRANGE', due, 0, 0, 'WITHSCORES')[2]
if next_due then reply[2] = math.max(0, math.ceil(next_due - now)) end
return reply
