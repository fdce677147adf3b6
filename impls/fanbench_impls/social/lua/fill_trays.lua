local entry, oldest_live, ttl_ms = unpack(ARGV)

for _, tray in ipairs(KEYS) do
  redis.call('ZREMRANGEBYLEX', tray, '-', '(' .. oldest_live)
  redis.call('ZADD', tray, 0, entry)
  redis.call('PEXPIRE', tray, ttl_ms)
end
