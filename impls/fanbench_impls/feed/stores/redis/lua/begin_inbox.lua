local key = KEYS[1]
local now, alive_since, token, life = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]

local trailer = redis.call('GETRANGE', key, -16, -1)
if trailer ~= '' then
  local last_read, _, held = struct.unpack('>dI4I4', trailer)
  if last_read >= alive_since then return held end
end
redis.call('SET', key, string.rep('\0', 16) .. struct.pack('>dI4I4', now, 0, token), 'PX', life)
return token
