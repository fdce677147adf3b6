-- Returns the end of the change feed, and the filter bits as they are there. An empty feed has no end, so it gets one.
local changes, filtered = unpack(KEYS)

if redis.call('XLEN', changes) == 0 then record_change(changes, '') end
return {redis.call('XREVRANGE', changes, '+', '-', 'COUNT', '1')[1][1], redis.call('GET', filtered) or ''}
