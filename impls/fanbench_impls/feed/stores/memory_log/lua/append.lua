-- Appends a batch from outside the replicas.
redis.call('XADD', KEYS[2], string.format('%d-0', redis.call('HINCRBY', KEYS[1], 'last', 1)), 'b', ARGV[1])
