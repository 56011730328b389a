-- For wrk: posts each line of a file in turn. It ends by printing the replies and the failures.
local ready, at = {}, 0

function init(args)
  local headers = { ["Content-Type"] = "application/json", Authorization = "Bearer " .. os.getenv("BEARER") }
  for body in io.lines(args[1]) do
    ready[#ready + 1] = wrk.format("POST", nil, headers, body)
  end
end

function request()
  at = at % #ready + 1
  return ready[at]
end

function done(summary)
  local failures = 0
  for _, count in pairs(summary.errors) do
    failures = failures + count
  end
  print(summary.requests, failures)
end
