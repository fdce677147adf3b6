-- Gives every key the same string, piece by piece.
local call, life, first = redis.call, ARGV[1], ARGV[2]

for _, key in ipairs(KEYS) do
  call('SET', key, first, 'PX', life)
  for i = 3, #ARGV do call('APPEND', key, ARGV[i]) end
end
