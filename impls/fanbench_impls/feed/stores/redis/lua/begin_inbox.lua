local key = KEYS[1]
local now, alive_since, token, life = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]

local count, held, last_read = header_of(key)
if count and last_read >= alive_since then return held end
call('SET', key, encode('>BI3I4dd', MARK, 0, token, now, 0), 'PX', life)
return token
