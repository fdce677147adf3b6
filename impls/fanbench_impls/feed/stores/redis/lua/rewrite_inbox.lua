-- Writes the inbox anew, in order and with no spare capacity. Above `most` entries, the newest `kept` stay.
local function rewrite(key, most, kept, count, token, last_read, floor)
  count = put_in_order(key, count, floor, 1)
  local entries = entries_of(key, count > most and count - kept - 1 or 0, count)
  if count > most then count, floor, entries = kept, decode('>d', entries), sub(entries, 17) end
  call('SET', key, encode('>BI3I4dd', MARK, count, token, last_read, floor) .. entries, 'KEEPTTL')
end
