-- Appends to the change feed, which changes.py reads.
local function record_change(changes, change)
  redis.call('XADD', changes, 'MAXLEN', '~', '10000', '*', 'c', change)
end
