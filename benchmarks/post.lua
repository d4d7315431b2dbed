-- wrk posts the bodies in a folder, in turn. Arguments: the folder, their number, Content-Type, Accept.
local requests, turn = {}, 0

function init(args)
  wrk.method, wrk.headers["Content-Type"], wrk.headers.Accept = "POST", args[3], args[4]
  for k = 1, tonumber(args[2]) do
    local file = assert(io.open(args[1] .. "/" .. (k - 1), "rb"))
    wrk.body = file:read("*a")
    requests[k] = wrk.format()
    file:close()
  end
  -- wrk copies each request that a script returns, which for large bodies takes seconds and gigabytes. With no such
  -- function, its connections all send `wrk.body` from one buffer.
  if #requests == 1 then
    request = nil
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local errors = summary.errors
  print(summary.requests, errors.status, errors.connect + errors.read + errors.write + errors.timeout,
    summary.duration / 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3)
end
