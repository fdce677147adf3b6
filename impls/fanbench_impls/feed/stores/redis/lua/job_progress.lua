local jobs, backlog = unpack(KEYS)
local group, consumer, ticket, deliveries = unpack(ARGV)

local left = redis.call('HGET', backlog, ticket)
if not left then return end
redis.call('XCLAIM', jobs, group, consumer, 0, ticket, 'JUSTID')
local made = math.min(tonumber(deliveries), left - 1)
if made > 0 then
  redis.call('HINCRBY', backlog, ticket, -made)
  redis.call('HINCRBY', backlog, 'total', -made)
end
