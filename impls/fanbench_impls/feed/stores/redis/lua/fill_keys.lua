-- Gives every key the same string, piece by piece. A life of 0 is no expiry.
local call, life, first = redis.call, ARGV[1], ARGV[2]

for _, key in ipairs(KEYS) do
  if life == '0' then call('SET', key, first) else call('SET', key, first, 'PX', life) end
  for i = 3, #ARGV do call('APPEND', key, ARGV[i]) end
end
