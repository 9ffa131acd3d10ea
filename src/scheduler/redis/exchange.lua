-- One worker's round trip: it renews the worker's leases, applies its batch of operations and hands it requests.
-- Redis runs a script alone, so each commit is atomic. operations.rs writes the arguments and reply.rs reads the reply.
--
-- The keys of a job, all starting with KEYS[1]:
--   (itself)       hash   the job's info, its tally, counters and stop reason
--   :seen, :keys   sets   fingerprints of requests, and of the keys of dedupe and changes
--   :queue:HOST    zset   entries, scored by negated priority
--   :options       hash   large options of requests, by fingerprint; :option_users counts the entries that name each
--   :host:HOST     hash   the host's permits and delays
--   :hosts         zset   hosts with waiting entries and a free permit, scored by when they may go
--   :later         zset   retries, scored by the end of their back-off
--   :callbacks     hash   how many unfinished entries need each callback
--   :workers       zset   workers, scored by when their leases lapse
--   :held:WORKER   hash   the entries that it holds, by id
--   :turns:WORKER  hash   how many permits it holds, by host
--   :failed        list   requests that were given up; :reasons says why
--   :items, :session, :session_order, :stats, :bookmarks
-- An entry is ID, HOST, PRIORITY, CALLBACKS and the stored request, joined by tabs. Times are in milliseconds.
--
-- KEYS[2] never exists. While a cluster moves the job's slot, it refuses a script with a missing key before it starts,
-- where it would otherwise stop this one half-way, at the first key that has moved.

local job, call, cursor = KEYS[1], redis.call, 0
local function key(name) return job .. ':' .. name end
local function text() cursor = cursor + 1; return ARGV[cursor] end
local function number() return tonumber(text()) end
local function flag() return text() == '1' end

local function read_numbers(hash, names)
  local values, stored = {}, call('HMGET', hash, unpack(names))
  for i, name in ipairs(names) do values[name] = tonumber(stored[i]) or 0 end
  return values
end

local function flattened(names, values)
  local fields = {}
  for _, name in ipairs(names) do
    fields[#fields + 1] = name
    fields[#fields + 1] = values[name]
  end
  return fields
end

local function write_numbers(hash, names, values) call('HSET', hash, unpack(flattened(names, values))) end

local chunk_header, job_id, worker, is_joining, lease = text(), text(), text(), flag(), number()
local page_limit, probes, paces, session_known, wanted = number(), flag(), cjson.decode(text()), number(), number()
-- A stop concerns the workers that were there at the time. On its first call, a worker knows of every earlier one.
local stops_known = number() or math.huge
math.randomseed(number())
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

if call('HGET', job, 'id') ~= job_id then return { 'gone' } end
if not is_joining and not call('ZSCORE', key('workers'), worker) then return { 'lapsed' } end

local TALLY = { 'items', 'pages', 'pages_without_item', 'handled', 'failed', 'gaps', 'partial', 'errors', 'waiting',
  'refused', 'absent', 'leased', 'seeded', 'is_seeded', 'last_id', 'session_version', 'stops', 'parts' }
local HOST = { 'active', 'turns', 'started', 'due', 'paused_until', 'throttled', 'crawl_delay', 'is_probed' }
local tally = read_numbers(job, TALLY)

-- These keys only ever appear, so having fewer than last time means that one was deleted or evicted.
local function count_parts()
  return call('EXISTS', key('seen'), key('keys'), key('items'), key('session'), key('session_order'), key('bookmarks'))
end
if count_parts() < tally.parts or (is_joining and call('LLEN', key('failed')) < tally.failed) then return { 'damaged' } end

local hosts, callbacks, lines, session_set, called, offered_options, duplicates_with_fields = {}, {}, {}, {}, {}, {}, {}
local enqueued, duplicates, dropped, has_left = 0, 0, 0, false

-- Hosts

local function host_named(name)
  if not hosts[name] then
    local host = read_numbers(key('host:' .. name), HOST)
    host.name, host.queue, host.pace = name, key('queue:' .. name), paces[name] or paces['']
    hosts[name] = host
  end
  return hosts[name]
end

local function delay(host) return host.throttled > 0 and host.throttled or host.pace.delay * 1000 end
local function free_at(host) return math.max(host.due, host.paused_until) end
local function has_room(host) return host.active < (probes and host.is_probed == 0 and 1 or host.pace.concurrency) end

local function gap(host)
  local drawn = host.pace.is_randomized and delay(host) * (0.5 + math.random()) or delay(host)
  return math.ceil(math.max(host.crawl_delay, drawn))
end

local function grant_permit(host)
  if not has_room(host) or free_at(host) > now then return nil end
  host.active, host.turns, host.started, host.due = host.active + 1, host.turns + 1, now, now + gap(host)
  call('HINCRBY', key('turns:' .. worker), host.name, 1)
  return { host.name, host.turns, math.ceil(delay(host)) }
end

local function save_hosts()
  for name, host in pairs(hosts) do
    write_numbers(key('host:' .. name), HOST, host)
    if has_room(host) and call('EXISTS', host.queue) == 1 then
      call('ZADD', key('hosts'), math.max(free_at(host), now), name)
    else
      call('ZREM', key('hosts'), name)
    end
  end
  hosts = {}
end

-- Entries

local function parse(entry) return string.match(entry, '^(%d+)\t([^\t]*)\t([^\t]*)\t([^\t]*)\t') end

-- The fingerprint of an entry's options, if they are stored apart.
local function large_options(entry)
  local at = string.find(entry, '\n', 1, true)
  return at and string.sub(entry, at + 1, at + 1) == '#' and string.sub(entry, at + 2)
end

local function queue(entry, score)
  local _, host, priority = parse(entry)
  call('ZADD', host_named(host).queue, score or -tonumber(priority), entry)
end

-- Counts an entry in (1) or out (-1) among the users of its callbacks and its large options.
local function count_user(entry, change)
  local _, _, _, names = parse(entry)
  callbacks[names] = (callbacks[names] or 0) + change
  local options = large_options(entry)
  local users = options and call('HINCRBY', key('option_users'), options, change)
  if users == 0 then
    call('HDEL', key('option_users'), options)
    call('HDEL', key('options'), options)
  elseif users == 1 and change == 1 then
    call('HSET', key('options'), options, offered_options[options])
  end
end

local function enqueue(body, wait)
  tally.last_id, tally.waiting, enqueued = tally.last_id + 1, tally.waiting + 1, enqueued + 1
  local entry = string.format('%014d\t', tally.last_id) .. body
  count_user(entry, 1)
  if wait > 0 then call('ZADD', key('later'), now + wait, entry) else queue(entry) end
end

local function admit_candidates()
  for _ = 1, number() do
    local fingerprint = text()
    offered_options[fingerprint] = text()
  end
  for _ = 1, number() do
    local fingerprint, is_forced, wait, body, shown_if_dropped = text(), flag(), number(), text(), text()
    local is_new = fingerprint ~= '' and call('SADD', key('seen'), fingerprint) == 1
    local instead = flag() and { text(), number() }
    if is_new or is_forced then
      enqueue(body, wait)
    elseif instead then
      enqueue(unpack(instead))
    else
      duplicates = duplicates + 1
      if shown_if_dropped ~= '' then duplicates_with_fields[#duplicates_with_fields + 1] = shown_if_dropped end
    end
  end
end

local function take_held(holder, id)
  local entry = call('HGET', key('held:' .. holder), id)
  if entry then
    call('HDEL', key('held:' .. holder), id)
    tally.leased = tally.leased - 1
  end
  return entry
end

local function put_back(holder, id)
  local entry = take_held(holder, id)
  if entry then
    tally.waiting = tally.waiting + 1
    queue(entry, '-inf')
  end
end

local function dismiss(holder)
  for _, id in ipairs(call('HKEYS', key('held:' .. holder))) do put_back(holder, id) end
  local permits = call('HGETALL', key('turns:' .. holder))
  for i = 1, #permits, 2 do
    local host = host_named(permits[i])
    host.active = host.active - permits[i + 1]
  end
  call('DEL', key('turns:' .. holder))
  call('ZREM', key('workers'), holder)
end

-- Keeps the lines of one pending item that its keys allow, and returns whether it reaches the feeds.
local function keep_item()
  local claimed, has_item = 0, false
  for i = 1, number() do
    local dedupe_key = text()
    if claimed == i - 1 then claimed = claimed + call('SADD', key('keys'), dedupe_key) end
  end
  for _ = 1, number() do
    local keys_needed, line = number(), text()
    local is_item = string.byte(line) == 9
    if keys_needed <= claimed then
      lines[#lines + 1], has_item = line, is_item
    elseif is_item then
      dropped = dropped + 1
    end
  end
  return has_item
end

local function keep_items()
  for _ = 1, number() do
    if keep_item() then tally.items, tally.pages_without_item = tally.items + 1, 0 end
  end
end

-- Whether the tally counts unfinished entries that are nowhere to be found, so that the workers would wait for ever.
local function has_lost_entries()
  local held, permits = 0, 0
  for _, holder in ipairs(call('ZRANGE', key('workers'), 0, -1)) do
    held, permits = held + call('HLEN', key('held:' .. holder)), permits + call('HLEN', key('turns:' .. holder))
  end
  return held < tally.leased or (tally.waiting > 0 and permits == 0 and call('EXISTS', key('hosts'), key('later')) == 0)
end

-- Operations

local operations = {}

function operations.commit()
  local entry = take_held(worker, string.format('%014d', number()))
  if not entry then return end
  count_user(entry, -1)
  for _ = 1, number() do
    local name = text()
    tally[name] = tally[name] + number()
  end
  for _ = 1, number() do
    call('RPUSH', key('failed'), text())
    call('RPUSH', key('reasons'), text())
  end
  admit_candidates()
  keep_items()
end

-- Every worker adds the same items, and their keys let each in once. The others are no loss.
function operations.add_items()
  local dropped_before = dropped
  keep_items()
  dropped = dropped_before
end

function operations.seed()
  local from, to, is_last = number(), number(), number()
  if tally.is_seeded == 0 and from > tally.seeded then return end
  local is_repeat, duplicates_before = tally.is_seeded == 1 or from < tally.seeded, duplicates
  tally.seeded, tally.is_seeded = math.max(tally.seeded, to), math.max(tally.is_seeded, is_last)
  local named_before = #duplicates_with_fields
  admit_candidates()
  if is_repeat then
    duplicates = duplicates_before
    for at = #duplicates_with_fields, named_before + 1, -1 do duplicates_with_fields[at] = nil end
  end
end

function operations.put_back() put_back(worker, string.format('%014d', number())) end

function operations.release()
  local host, permit, used_network = host_named(text()), number(), flag()
  local throttled, crawl_delay, pause = number() or host.throttled, number() or host.crawl_delay, number()
  local has_changed = throttled ~= host.throttled or crawl_delay ~= host.crawl_delay
  if call('HINCRBY', key('turns:' .. worker), host.name, -1) == 0 then call('HDEL', key('turns:' .. worker), host.name) end
  host.active, host.throttled, host.crawl_delay = host.active - 1, throttled, crawl_delay
  if used_network then host.is_probed = 1 end
  host.paused_until = math.max(host.paused_until, now + pause)
  if not used_network and permit == host.turns then
    host.due = now
    -- With no delay to learn, cached pages need not go one by one.
    if crawl_delay == 0 then host.is_probed = 1 end
  elseif has_changed then
    host.due = host.started + gap(host)
  end
end

function operations.call() called[#called + 1] = text() end

function operations.remember()
  local name, value = text(), text()
  tally.session_version, session_set[name] = tally.session_version + 1, true
  call('HSET', key('session'), name, value)
  call('ZADD', key('session_order'), tally.session_version, name)
end

function operations.retry_failed()
  for _ = 1, tally.failed do enqueue(call('LPOP', key('failed')), 0) end
  call('DEL', key('reasons'))
  tally.failed, tally.gaps, tally.refused, tally.absent = 0, 0, 0, 0
end

function operations.stats() call('HSET', key('stats'), text(), text()) end

function operations.stop()
  tally.stops = tally.stops + 1
  call('HSET', job, 'stop', text())
end

function operations.leave()
  local holder = text()
  has_left = has_left or holder == worker
  dismiss(holder)
end

-- The round trip

for _, lapsed in ipairs(call('ZRANGEBYSCORE', key('workers'), '-inf', now)) do
  if lapsed ~= worker then dismiss(lapsed) end
end
call('ZADD', key('workers'), now + lease, worker)

while cursor < #ARGV do
  local operation, length = operations[text()], number()
  local next_operation = cursor + length
  operation()
  cursor = next_operation
end
if #lines > 0 then call('RPUSH', key('items'), chunk_header .. table.concat(lines)) end
for names, change in pairs(callbacks) do
  if change ~= 0 and call('HINCRBY', key('callbacks'), names, change) == 0 then call('HDEL', key('callbacks'), names) end
end

for _, entry in ipairs(call('ZRANGEBYSCORE', key('later'), '-inf', now, 'LIMIT', 0, 1000)) do
  call('ZREM', key('later'), entry)
  queue(entry)
end

local permits, leases, stop = {}, {}, tally.stops > stops_known and call('HGET', job, 'stop')
for _, name in ipairs(called) do permits[#permits + 1] = grant_permit(host_named(name)) end
save_hosts()

if stop or has_left then wanted = 0 end
if page_limit > 0 then wanted = math.min(wanted, page_limit - tally.pages - tally.leased) end
local ready = wanted > 0 and call('ZRANGEBYSCORE', key('hosts'), '-inf', now, 'LIMIT', 0, math.max(wanted, 16)) or {}
table.sort(ready, function(a, b) return host_named(a).active < host_named(b).active end)
-- One request from each host a round, so that no host takes every worker.
while #ready > 0 do
  local still_ready = {}
  for _, name in ipairs(ready) do
    local host = host_named(name)
    local permit = #leases < wanted and call('EXISTS', host.queue) == 1 and grant_permit(host)
    if permit then
      local entry = call('ZPOPMIN', host.queue)[1]
      call('HSET', key('held:' .. worker), (parse(entry)), entry)
      tally.waiting, tally.leased = tally.waiting - 1, tally.leased + 1
      leases[#leases + 1], still_ready[#still_ready + 1] = { entry, permit }, name
    end
  end
  ready = still_ready
end
save_hosts()
tally.parts = count_parts()
write_numbers(job, TALLY, tally)
if wanted > 0 and #leases == 0 and #lines == 0 and has_lost_entries() then return { 'damaged' } end

local options, is_listed = {}, {}
for _, leased in ipairs(leases) do
  local fingerprint = large_options(leased[1])
  if fingerprint and not is_listed[fingerprint] then
    options[#options + 1], is_listed[fingerprint] = { fingerprint, call('HGET', key('options'), fingerprint) or '' }, true
  end
end

local session = {}
if session_known < tally.session_version then
  for _, name in ipairs(call('ZRANGEBYSCORE', key('session_order'), session_known + 1, '+inf')) do
    if not session_set[name] then session[#session + 1] = { name, call('HGET', key('session'), name) } end
  end
end

local next_host = tonumber(call('ZRANGE', key('hosts'), 0, 0, 'WITHSCORES')[2])
return { 'ok', flattened(TALLY, tally), stop, call('LLEN', key('items')), next_host and math.max(next_host - now, 0) or false,
  options, leases, permits, session, duplicates_with_fields, { enqueued, duplicates, dropped } }
