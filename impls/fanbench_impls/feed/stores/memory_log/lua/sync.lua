-- Appends a replica's batch, renews its lease, and returns the entries that it has not applied.
-- Returns false, and does nothing, if the replica cannot go on from its position and has to load the snapshot.
local head, log, replicas, settled = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local epoch, name, position, applied, batch = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5]
local backlog, size, lease_ms, most = tonumber(ARGV[6]), tonumber(ARGV[7]), tonumber(ARGV[8]), tonumber(ARGV[9])

local known = redis.call('HMGET', head, 'epoch', 'last', 'trimmed', 'settled')
local last = tonumber(known[2]) or 0
if known[1] ~= epoch or position > last or position < (tonumber(known[3]) or 0) then return false end
if applied ~= '' then
  -- A server that lost the end of its log may have given the same numbers to other entries since.
  local entry = redis.call('XRANGE', log, ARGV[3], ARGV[3])[1]
  if not entry or string.sub(entry[2][2], 1, #applied) ~= applied then return false end
end

local is_current = position == last
if batch ~= '' then
  last = redis.call('HINCRBY', head, 'last', 1)
  redis.call('XADD', log, string.format('%d-0', last), 'b', batch)
end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local joined, peers, slowest, their_backlog = 0, 0, last, 0
local all = redis.call('HGETALL', replicas)
for at = 1, #all, 2 do
  local expires, since, reached, deliveries = struct.unpack('<dddd', all[at + 1])
  if all[at] == name then
    joined = since
  elseif expires < now then
    redis.call('HDEL', replicas, all[at])
  else
    peers, slowest = peers + 1, math.min(slowest, reached)
    their_backlog = math.max(their_backlog, deliveries + last - reached)
  end
end

-- Writers wait for whoever has a lease, so only a replica that this reply brings up to date gets one.
if last - position <= most then
  if joined == 0 then joined = now end
  redis.call('HSET', replicas, name, struct.pack('<ddddd', now + lease_ms, joined, position, backlog, size))
else
  joined = 0
end

local everyone = math.min(slowest, position)
if peers > 0 and everyone > (tonumber(known[4]) or 0) then
  redis.call('HSET', head, 'settled', string.format('%d', everyone))
  redis.call('XADD', settled, 'MAXLEN', 1, string.format('%d-0', everyone), 'b', '')
end

-- The replica has its own batch already.
local entries = is_current and {} or redis.call('XRANGE', log, string.format('%d', position + 1), '+', 'COUNT', most)
return {last, joined, peers, slowest, their_backlog, entries}
