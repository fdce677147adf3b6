-- The start of every script. The first argument is the namespace's prefix.
-- An origin with URLs to fetch is in `due`, by when its delay or its lease ends, or in `ready`, by its best URL.
-- A URL stays in its origin's queue until it is finished, so a worker that dies loses nothing.
local prefix = ARGV[1]
local crawl, due, ready, leases = prefix .. 'crawl', prefix .. 'due', prefix .. 'ready', prefix .. 'leases'
local depths, records, revisits = prefix .. 'depths', prefix .. 'records', prefix .. 'revisits'
local FINISHED = -1
local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000

local function queue_of(origin) return prefix .. 'queue:' .. origin end

local function at_the_back() return redis.call('HINCRBY', crawl, 'sequence', 1) end

local function wake(origin, score)
  if not redis.call('ZSCORE', due, origin) then redis.call('ZADD', ready, 'LT', score, origin) end
end

local function enqueue(origin, url, score)
  redis.call('HINCRBY', crawl, 'queued', redis.call('ZADD', queue_of(origin), 'NX', score, url))
  wake(origin, score)
end

local function retire(origin, url)
  if redis.call('ZREM', queue_of(origin), url) == 1 then redis.call('HINCRBY', crawl, 'queued', -1) end
  redis.call('HSET', depths, url, FINISHED)
end

-- Takes pairs of origin and URL from ARGV[first] on. Without a vote, a new URL goes to the back.
local function link(first, depth, vote, most_of_an_origin)
  for i = first, #ARGV, 2 do
    local origin, url = ARGV[i], ARGV[i + 1]
    local known = tonumber(redis.call('HGET', depths, url))
    if not known then
      if redis.call('HINCRBY', prefix .. 'sizes', origin, 1) <= most_of_an_origin then
        redis.call('HSET', depths, url, depth)
        enqueue(origin, url, vote and -vote or at_the_back())
      end
    elseif known ~= FINISHED then
      if depth < known then redis.call('HSET', depths, url, depth) end
      if vote then wake(origin, redis.call('ZINCRBY', queue_of(origin), -vote, url)) end
    end
  end
end
