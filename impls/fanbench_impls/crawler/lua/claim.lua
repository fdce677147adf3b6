local token, most, lease_ms = unpack(ARGV, 2, 4)
-- A page that outlasts every lease would otherwise be tried for ever.
local MOST_LAPSES = 3

if now >= tonumber(redis.call('HGET', crawl, 'ends') or 0) then return {math.floor(now), -1} end
for _, url in ipairs(redis.call('ZRANGEBYSCORE', revisits, '-inf', now, 'LIMIT', 0, 500)) do
  redis.call('ZREM', revisits, url)
  enqueue(url:match('^https?://[^/]+'), url, at_the_back())
end
for _, origin in ipairs(redis.call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, 500)) do
  redis.call('ZREM', due, origin)
  local lapsed = redis.call('HGET', leases, origin)
  if lapsed then
    redis.call('HDEL', leases, origin)
    local url = lapsed:sub(#token + 1)
    if redis.call('HINCRBY', prefix .. 'lapses', url, 1) >= MOST_LAPSES then retire(origin, url) end
  end
  local best = redis.call('ZRANGE', queue_of(origin), 0, 0, 'WITHSCORES')[2]
  if best then wake(origin, best) end
end

local reply, taken = {math.floor(now), -1}, redis.call('ZPOPMIN', ready, most)
for i = 1, #taken, 2 do
  local origin = taken[i]
  local url, delay = redis.call('ZRANGE', queue_of(origin), 0, 0)[1], redis.call('HGET', prefix .. 'delays', origin)
  redis.call('ZADD', due, now + lease_ms + (delay or 0), origin)
  redis.call('HSET', leases, origin, token .. url)
  reply[#reply + 1] = {origin, url, tonumber(redis.call('HGET', depths, url)), delay, redis.call('HGET', records, url)}
end
local function first_of(times) return tonumber(redis.call('ZRANGE', times, 0, 0, 'WITHSCORES')[2]) or math.huge end
local next_due = math.min(first_of(due), first_of(revisits))
if next_due < math.huge then reply[2] = math.max(0, math.ceil(next_due - now)) end
return reply
