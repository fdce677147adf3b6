local newest, oldest, limit = unpack(ARGV)
local pages = {}
for i = 1, #KEYS do
  pages[i] = table.concat(redis.call('ZREVRANGEBYLEX', KEYS[i], newest, oldest, 'LIMIT', '0', limit))
end
return table.concat(pages)
