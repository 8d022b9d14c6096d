-- Times are milliseconds since 1970. An application's id is application_<cluster>_<number>.

-- Every entry, as JSON. `seq` rises among the entries of the manager that is their `origin`.
CREATE TABLE log (
    id INTEGER PRIMARY KEY,
    origin TEXT NOT NULL,
    seq INTEGER NOT NULL,
    time INTEGER NOT NULL,
    kind TEXT NOT NULL,
    cluster INTEGER,
    number INTEGER,
    entry TEXT NOT NULL
);
CREATE INDEX log_by_origin ON log (origin, seq);
CREATE INDEX log_by_kind ON log (kind, time);
CREATE INDEX log_by_app ON log (cluster, number, time) WHERE cluster IS NOT NULL;
CREATE INDEX log_by_host ON log (json_extract(entry, '$.node.node')) WHERE kind = 'node';

-- The latest entry of each host.
CREATE TABLE hosts (host TEXT PRIMARY KEY, time INTEGER NOT NULL, state TEXT NOT NULL, entry TEXT NOT NULL);
CREATE INDEX hosts_by_state ON hosts (state, time);

-- The last entry that has come from each manager.
CREATE TABLE cursors (origin TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;

-- What listings go by. It is narrow, so that it is quick to go through.
CREATE TABLE apps (
    cluster INTEGER NOT NULL,
    number INTEGER NOT NULL,
    user TEXT NOT NULL,
    queue TEXT NOT NULL,
    state TEXT NOT NULL,
    submitted INTEGER NOT NULL,
    finished INTEGER,
    view_acl TEXT NOT NULL,
    -- The queues that it was moved from, each with the time, as JSON.
    moves TEXT,
    PRIMARY KEY (cluster, number)
) WITHOUT ROWID;
CREATE INDEX apps_by_end ON apps (finished);

-- All else that outlasts an application's entries, as JSON.
CREATE TABLE app_summaries (cluster INTEGER NOT NULL, number INTEGER NOT NULL, summary TEXT NOT NULL);
CREATE UNIQUE INDEX app_summaries_by_app ON app_summaries (cluster, number);

-- What is billed for one application from `start` to `until`, which are within one hour.
CREATE TABLE spans (
    until INTEGER NOT NULL,
    start INTEGER NOT NULL,
    log_id INTEGER NOT NULL,
    user TEXT NOT NULL,
    queue TEXT NOT NULL,
    type TEXT NOT NULL,
    tags TEXT NOT NULL,
    bill TEXT NOT NULL
);
CREATE INDEX spans_by_end ON spans (until);

-- The sums of those for each hour and each day of UTC. Where `by_tag` is 1, an application is in a row for
-- each of its tags; where that is 2, a row is all that a user has. `carried` applications were there at `start`.
CREATE TABLE usage (
    hours INTEGER NOT NULL,
    by_tag INTEGER NOT NULL,
    start INTEGER NOT NULL,
    user TEXT NOT NULL,
    queue TEXT NOT NULL,
    type TEXT NOT NULL,
    tag TEXT NOT NULL,
    carried INTEGER NOT NULL,
    submitted INTEGER NOT NULL,
    moved_in INTEGER NOT NULL,
    memory_mib_s INTEGER NOT NULL,
    vcore_s INTEGER NOT NULL,
    waited_ms INTEGER NOT NULL,
    launched INTEGER NOT NULL,
    start_wait_ms INTEGER NOT NULL,
    preempted INTEGER NOT NULL,
    work_lost_mib_s INTEGER NOT NULL,
    others_s TEXT,
    PRIMARY KEY (hours, by_tag, start, user, queue, type, tag)
) WITHOUT ROWID;

CREATE VIEW applications AS
SELECT printf('application_%d_%04d', cluster, number) AS app,
    json_extract(summary, '$.facts.name') AS name, json_extract(summary, '$.facts.type') AS type,
    user, queue, state, submitted, json_extract(summary, '$.facts.launched') AS launched, finished,
    json_extract(summary, '$.totals.used.memory') AS memory_mib_s,
    json_extract(summary, '$.totals.used.vcores') AS vcore_s,
    json_extract(summary, '$.totals.preempted') AS preempted,
    json_extract(summary, '$.failed_containers') AS failed_containers,
    json_extract(summary, '$.waits') AS waits_ms, json_extract(summary, '$.attempts') AS attempts
FROM apps JOIN app_summaries USING (cluster, number);

CREATE VIEW containers AS
SELECT json_extract(entry, '$.app.app') AS app, json_extract(own.value, '$[0]') AS attempt,
    json_extract(own.value, '$[1]') AS number, json_extract(own.value, '$[2]') AS node,
    json_extract(request.value, '$.size.memory') AS memory, json_extract(request.value, '$.size.vcores') AS vcores,
    json_extract(request.value, '$.is_master') AS is_master,
    json_extract(entry, '$.app.start') + json_extract(own.value, '$[3]') AS started,
    json_extract(own.value, '$[4]') AS ran_ms, json_extract(own.value, '$[5]') AS exit_status, time AS recorded
FROM log, json_each(entry, '$.app.requests') AS request, json_each(request.value, '$.containers') AS own
WHERE kind = 'app';

CREATE VIEW app_samples AS
SELECT json_extract(entry, '$.app.app') AS app,
    json_extract(entry, '$.app.start') + json_extract(own.value, '$[0]') AS time,
    json_extract(own.value, '$[2][0]') AS held_memory, json_extract(own.value, '$[2][1]') AS held_vcores,
    json_extract(own.value, '$[3][0]') AS pending_memory, json_extract(own.value, '$[3][1]') AS pending_vcores
FROM log, json_each(entry, '$.app.points') AS own WHERE kind = 'app';

CREATE VIEW node_changes AS
SELECT time, json_extract(entry, '$.node.node') AS node, json_extract(entry, '$.node.state') AS state,
    json_extract(entry, '$.node.label') AS label, json_extract(entry, '$.node.size.memory') AS memory,
    json_extract(entry, '$.node.size.vcores') AS vcores, json_extract(entry, '$.node.health') AS health
FROM log WHERE kind = 'node';

CREATE VIEW queue_samples AS
SELECT time, json_extract(own.value, '$.queue') AS queue, json_extract(own.value, '$.label') AS label,
    json_extract(own.value, '$.used.memory') AS used_memory, json_extract(own.value, '$.used.vcores') AS used_vcores,
    json_extract(own.value, '$.pending.memory') AS pending_memory,
    json_extract(own.value, '$.pending.vcores') AS pending_vcores,
    json_extract(own.value, '$.guarantee.memory') AS guaranteed_memory,
    json_extract(own.value, '$.running_apps') AS running_apps, json_extract(own.value, '$.waiting_apps') AS waiting_apps
FROM log, json_each(entry, '$.queues') AS own WHERE kind = 'queues';

CREATE VIEW conf_changes AS
SELECT time, json_extract(entry, '$.conf.user') AS user, own.value AS change
FROM log, json_each(entry, '$.conf.summary') AS own WHERE kind = 'conf';
