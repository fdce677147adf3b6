local key, entries, token, kept = KEYS[1], ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

local trailer = call('GETRANGE', key, -16, -1)
if trailer == '' then return end
local last_read, count, held = decode('>dI4I4', trailer)
if held == token and merge(key, entries, last_read, count, 0) > kept then trim(key, kept, last_read, 0) end
