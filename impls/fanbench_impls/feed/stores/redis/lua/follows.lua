local sources, hidden = unpack(KEYS)
return (redis.call('HGET', hidden, ARGV[1]) or redis.call('SISMEMBER', sources, ARGV[1])) % 2
