-- Makes the draft the snapshot, and trims the log behind it and behind every replica that has a lease.
local head, writer, draft, snapshot, log, replicas = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5], KEYS[6]
local name, epoch, position, records, parts = ARGV[1], ARGV[2], ARGV[3], ARGV[4], tonumber(ARGV[5])
if redis.call('GET', writer) ~= name or redis.call('HGET', head, 'epoch') ~= epoch then return 0 end
redis.call('DEL', writer)
if redis.call('LLEN', draft) ~= parts then return 0 end
redis.call('RENAME', draft, snapshot)

local trimmed = tonumber(position)
for _, replica in ipairs(redis.call('HVALS', replicas)) do
  local _, _, reached = struct.unpack('<ddd', replica)
  trimmed = math.min(trimmed, reached)
end
trimmed = string.format('%d', math.max(trimmed, tonumber(redis.call('HGET', head, 'trimmed')) or 0))
redis.call('HSET', head, 'snapshot', name, 'position', position, 'records', records, 'parts', parts, 'trimmed', trimmed)
redis.call('XTRIM', log, 'MINID', trimmed)
return 1
