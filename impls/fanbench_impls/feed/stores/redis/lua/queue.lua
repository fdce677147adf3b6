-- For scripts whose first two keys are the job stream and the backlog. An empty job is no job.
local function enqueue(job, weight)
  if job == '' then return end
  weight = math.max(1, tonumber(weight) or 1)
  redis.call('HSET', KEYS[2], redis.call('XADD', KEYS[1], '*', 'job', job), weight)
  redis.call('HINCRBY', KEYS[2], 'total', weight)
end
