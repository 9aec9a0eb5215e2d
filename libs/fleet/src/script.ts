/** A grant that takes longer than this to arrive is not used, so Redis holds none for longer. */
export const GRANT_LIFE_MS = 1000;

/** A worker that has been silent for this long is no longer counted. */
const MEMBER_LIFE_MS = 10_000;

export interface BudgetRequest {
  /** `beat` says that the worker is alive. `take` asks for a grant, and releases the last one. */
  readonly action: 'beat' | 'take' | 'leave';
  readonly rate: number;
  readonly burstSeconds: number;
  /** The points that wait in each lane, and the most of them that the grant may hold. */
  readonly live?: number;
  readonly backfill?: number;
  readonly most?: number;
}

export type Reply = [granted: number, waitMs: number, workers: number, busyWorkers: number];

/**
 * This script keeps one database's budget: a leaky bucket on Redis's clock, and a queue of workers.
 *
 * A grant keeps its room in the bucket until its worker says that it is spent. Saved points
 * and unspent grants together never exceed `rate × burst + 1`, so the bound holds at the moment of
 * sending, however late a grant arrives.
 *
 * The state is MessagePack because Redis's JSON encoder rounds numbers to 14 digits.
 */
export const BUDGET_SCRIPT = `
local action, id = ARGV[1], ARGV[2]
local rate, burst = tonumber(ARGV[3]), tonumber(ARGV[4])
local live, backfill, most = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
local EPSILON, LONGEST_WAIT_MS, PATIENCE_MS, BUSY_MS = 1e-6, 500, 500, 2000

local time = redis.call('TIME')
local wall = time[1] * 1000 + time[2] / 1000
local packed = redis.call('GET', KEYS[1])
local budget = packed and cmsgpack.unpack(packed)
  or { wall = wall, now = 0, saved = 0, owed = 0, rate = rate, workers = {} }
-- Only forward steps count, so a clock that is set back stalls nobody.
local elapsed = math.max(0, wall - budget.wall)
local now = budget.now + elapsed
local workers = budget.workers
local me = workers[id] or { held = 0 }
workers[id] = me
me.seen, me.rate, me.burst = now, rate, burst

-- Workers disagree during a reload or a rollout. The lowest setting is safe for all.
local count, busy, held = 0, 0, 0
for name, worker in pairs(workers) do
  if now - worker.seen > ${MEMBER_LIFE_MS} then
    workers[name] = nil
  else
    count, held = count + 1, held + worker.held
    if now < (worker.busyUntil or 0) then busy = busy + 1 end
    rate, burst = math.min(rate, worker.rate), math.min(burst, worker.burst)
  end
end
local limit = rate * burst + 1
local earned = elapsed / 1000 * math.min(rate, budget.rate)
budget.saved = math.max(0, math.min(limit - held, budget.saved + earned))
budget.wall, budget.now, budget.rate = wall, now, rate

if action ~= 'beat' then me.held = 0 end
local room, othersHaveLive = limit, false
for _, worker in pairs(workers) do
  if worker ~= me and now < (worker.liveUntil or 0) then othersHaveLive = true end
  if worker.held > 0 and now > worker.heldUntil then worker.held = 0 end
  if worker.wait and now > worker.wait.expires then worker.wait = nil end
  room = room - worker.held
end

-- Workers with live points go first, by arrival, unless backfill is owed its part.
local function queue()
  local waits, lives = {}, 0
  for _, worker in pairs(workers) do
    if worker.wait then
      waits[#waits + 1] = worker.wait
      if worker.wait.live > 0 then lives = lives + 1 end
    end
  end
  table.sort(waits, function(a, b)
    if (a.live > 0) ~= (b.live > 0) then return a.live > 0 end
    return a.since < b.since
  end)
  if budget.owed > 0 and #waits > lives then
    table.insert(waits, 1, table.remove(waits, lives + 1))
  end
  return waits, lives
end

local function take()
  local since = me.wait and me.wait.since or now
  me.wait = { live = live, wanted = math.min(most, live + backfill), since = since }
  me.busyUntil = now + BUSY_MS
  -- A worker leaves the queue when it is served, so this remembers that it has more live points.
  me.liveUntil = live > 0 and now + LONGEST_WAIT_MS + PATIENCE_MS or nil
  local waits, lives = queue()
  -- Otherwise a worker with a few live points could send its backfill ahead of others' live points.
  if live > 0 and othersHaveLive then
    me.wait.wanted = math.min(me.wait.wanted, live + math.ceil(live / 4))
  end

  -- Asking for half the room leaves the other half to absorb a late timer.
  local portion = math.max(1, math.floor(math.min(room / 2, rate / 10)))
  local enough, ahead = math.min(me.wait.wanted, portion), 0
  for _, wait in ipairs(waits) do
    if wait == me.wait then break end
    ahead = ahead + math.min(wait.wanted, portion)
  end
  -- Anyone may take from a full bucket, so a stalled worker holds up nobody.
  local needed = math.max(enough, math.min(ahead + enough, room))
  if budget.saved + EPSILON < needed then
    local waitMs = math.ceil((needed - budget.saved) / rate * 1000) + (ahead > 0 and 2 or 0)
    waitMs = math.min(LONGEST_WAIT_MS, waitMs)
    me.wait.expires = now + waitMs + PATIENCE_MS
    return 0, waitMs
  end

  local spare = math.floor(budget.saved - ahead + EPSILON)
  local granted = math.min(me.wait.wanted, math.max(enough, spare))
  budget.saved = budget.saved - granted
  me.held, me.heldUntil, me.wait = granted, now + ${GRANT_LIFE_MS}, nil
  if granted >= live then me.liveUntil = nil end
  if live > 0 and #waits > lives then
    -- Workers with only backfill are owed a quarter of this grant, or as much as the backfill in it.
    budget.owed = math.min(2 * limit, budget.owed + math.max(granted / 4, granted - live))
  elseif live == 0 and budget.owed > 0 then
    budget.owed = budget.owed - granted
  end
  return granted, 0
end

local granted, waitMs = 0, 0
if action == 'leave' then
  workers[id] = nil
elseif action == 'take' and live + backfill > 0 then
  granted, waitMs = take()
elseif action == 'take' then
  me.wait = nil
end
redis.call('SET', KEYS[1], cmsgpack.pack(budget), 'PX', ${6 * MEMBER_LIFE_MS})
return { granted, waitMs, count, busy }
`;
