local entries, active_since, size, kept = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local new_high, new_low = decode('>I4I4', entries)
local added, written = #entries / 16, 0

for i = 1, #KEYS do
  local key = KEYS[i]
  local tail = call('GETRANGE', key, '-32', '-1')
  if tail ~= '' then
    local high, low, last_read, count, token = decode('>I4I4xxxxxxxxdI4I4', tail)
    if last_read < active_since then
      call('DEL', key)
    else
      if new_high > high or (new_high == high and new_low > low) then
        call('SETRANGE', key, (count + 1) * 16, entries .. encode('>dI4I4', last_read, count + added, token))
        count = count + added
      else
        count = merge(key, entries, last_read, count, token)
      end
      if count > size then trim(key, kept, last_read, token) end
      written = written + 1
    end
  end
end
return written
