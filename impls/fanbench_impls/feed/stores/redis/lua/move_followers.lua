local source, target, capacity, job = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]

local room = capacity - size_of(target)
for i = 5, #ARGV do
  if room > 0 and set_member(source, ARGV[i], false) then
    room = room - 1
    set_member(target, ARGV[i], true)
    set_index(ARGV[i], target)
  end
end
enqueue(job, #ARGV - 4)
