local key, entries, token, kept = KEYS[1], ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

local count, held, last_read, floor = header_of(key)
if held ~= token then return end
call('APPEND', key, entries)
rewrite(key, kept, kept, count, 0, last_read, floor)
