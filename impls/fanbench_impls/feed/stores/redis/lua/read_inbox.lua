-- Returns the slots of a page and one more slot, oldest first; nil unless the inbox is whole and alive.
-- `before` is empty for a first page, and `reach` is minus the length of the page and the trailer.
local key, before, reach, now, alive_since, life = KEYS[1], unpack(ARGV)

local tail = redis.call('GETRANGE', key, reach, '-1')
if tail == '' then return nil end
local last_read, count, token = struct.unpack('>dI4I4', tail, #tail - 15)
if token ~= 0 or last_read < tonumber(alive_since) then return nil end
redis.call('SETRANGE', key, (count + 1) * 16, struct.pack('>d', now))
-- The key's own life only reclaims space, so it is renewed when a good part has passed.
if math.floor(now / (life / 4)) ~= math.floor(last_read / (life / 4)) then redis.call('PEXPIRE', key, life) end
if before == '' then return tail end

local before_high, before_low = struct.unpack('>I4I4', before)
local below, not_below = 0, count + 1
while not_below - below > 1 do
  local middle = math.floor((below + not_below) / 2)
  local high, low = struct.unpack('>I4I4', redis.call('GETRANGE', key, middle * 16, middle * 16 + 7))
  if high < before_high or (high == before_high and low < before_low) then below = middle else not_below = middle end
end
local finish = (below + 2) * 16
return redis.call('GETRANGE', key, math.max(0, finish + reach), finish - 1)
