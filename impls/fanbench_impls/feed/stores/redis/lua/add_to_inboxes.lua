-- Drops what is no inbox or was not read lately, and appends to the rest. With no entries, they have been
-- appended to already. Returns how many took the entries.
local entries, active_since, size, kept = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local is_single, written = #entries == 16, 0

for _, key in ipairs(KEYS) do
  local count, token, last_read, floor = header_of(key)
  if count and last_read >= active_since then
    local length = call('APPEND', key, entries)
    -- As `needs_rewrite` in inboxes.py.
    if not is_single or length > HEADER + size * 16 or (length > 224 and math.frexp(length - 8) * 8 % 1 == 0) then
      rewrite(key, size, kept, count, token, last_read, floor)
    end
    written = written + 1
  elseif count or not is_single then
    call('DEL', key)
  end
end
return written
