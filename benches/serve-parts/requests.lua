-- Has wrk post the lines of a file in turn, each a path, a space and a body.
local requests, at = {}, 0

function init(args)
  local headers = { ["Authorization"] = "Bearer " .. args[2], ["Content-Type"] = "application/json" }
  for line in io.lines(args[1]) do
    local path, body = line:match("(%S+) (.*)")
    requests[#requests + 1] = wrk.format("POST", path, headers, body)
  end
end

function request()
  at = at % #requests + 1
  return requests[at]
end

-- The last line is the rate, the p99 in milliseconds, and how many requests failed.
function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests / summary.duration * 1e6 .. " " .. latency:percentile(99) / 1e3 .. " " .. failed)
end
