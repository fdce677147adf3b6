local lease_ms = ARGV[2]
local ends, queued, requests = unpack(redis.call('HMGET', crawl, 'ends', 'queued', 'requests'))

if not ends then return {'idle', 0, 0} end
local left, state = math.max(tonumber(queued or 0), math.min(1, redis.call('ZCARD', revisits))), 'exhausted'
if left > 0 and now >= tonumber(ends) then
  -- Only the requests in flight are still to come.
  left, state = now < ends + lease_ms and redis.call('HLEN', leases) or 0, 'out_of_time'
end
return {left > 0 and 'running' or state, tonumber(requests or 0), left}
