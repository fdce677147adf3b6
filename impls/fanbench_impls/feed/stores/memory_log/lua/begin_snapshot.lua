-- Lets one replica write a snapshot, unless the last one is recent. Returns whether it may, and that one's records.
local head, writer, draft = KEYS[1], KEYS[2], KEYS[3]
local name, lease_ms, older_than = ARGV[1], ARGV[2], tonumber(ARGV[3])
local records = tonumber(redis.call('HGET', head, 'records')) or 0
if records > older_than or not redis.call('SET', writer, name, 'NX', 'PX', lease_ms) then return {0, records} end
redis.call('DEL', draft)
return {1, records}
