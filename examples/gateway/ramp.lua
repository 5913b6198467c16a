-- For wrk: spreads the connections' first requests over some milliseconds.
-- Otherwise they all come in one burst, and so does every later round.

local waiting, ramp_ms

function init(args)
  waiting, ramp_ms = tonumber(args[1]), tonumber(args[2])
end

function delay()
  waiting = waiting - 1
  return waiting >= 0 and math.random(0, ramp_ms) or 0
end
