local token, origin, url, delay_ms, fate, record, revisit_ms, document = unpack(ARGV, 2, 9)
local depth, vote, most_of_an_origin = unpack(ARGV, 10, 12)

if redis.call('HGET', leases, origin) ~= token .. url then return end
redis.call('HDEL', leases, origin)
redis.call('ZADD', due, now + math.max(0, delay_ms), origin)
if delay_ms ~= '-1' then redis.call('HINCRBY', crawl, 'requests', 1) end
if record ~= '' then redis.call('HSET', records, url, record) end
if fate == 'later' then
  redis.call('ZADD', queue_of(origin), at_the_back(), url)
elseif fate == 'done' then
  retire(origin, url)
  if revisit_ms ~= '0' then redis.call('ZADD', revisits, now + revisit_ms, url) end
end
if document ~= '' then
  redis.call('HSET', prefix .. 'documents', url, document)
  redis.call('RPUSH', prefix .. 'unindexed', url)
end
link(13, tonumber(depth), tonumber(vote), tonumber(most_of_an_origin))
