//! Questions about one application's or one host's detail. Each reads a bounded part of the log.

use std::collections::BTreeMap;

use heddle_model::{AppId, ContainerId, Timestamp};
use rusqlite::{OptionalExtension, Params, params};

use super::{Database, key_of, summary};
use crate::entry::{NodeChange, PartitionUse, Stretch};
use crate::recorder::HOUR;
use crate::{Entry, Error, Life, PastContainer, Viewer};

/// So many bytes of an application's entries are read at once, which is about 50,000 containers.
const LIFE_BYTES: usize = 3 << 20;
/// So many bytes of all applications' entries are searched at once for a host's containers.
const SEARCH_BYTES: usize = 16 << 20;
/// What fetching an entry costs, in bytes that are searched.
const BYTES_OF_ROW: usize = 2000;
const HOST_CONTAINERS: usize = 50;
const HOST_CHANGES: i64 = 50;

/// What has happened on a host, the latest first.
#[derive(Default)]
pub struct HostPast {
    pub changes: Vec<(Timestamp, NodeChange)>,
    /// Each has its user, or `None` if the viewer may not see it.
    pub containers: Vec<(PastContainer, Option<String>)>,
    /// Where to go on for earlier containers, if there may be any.
    pub next: Option<Timestamp>,
}

fn stretch_in(text: &str) -> Result<Option<Stretch>, Error> {
    Ok(match serde_json::from_str(text)? {
        Entry::App(stretch) => Some(*stretch),
        _ => None,
    })
}

impl Database {
    /// Gives `take` the time and the text of each row, the latest first, until it returns `false`. The rows
    /// of that same time still follow. It returns that time if any rows are left.
    fn scan(
        &self,
        query: &str,
        values: impl Params,
        mut take: impl FnMut(&str) -> Result<bool, Error>,
    ) -> Result<Option<Timestamp>, Error> {
        let (mut query, mut last) = (self.sql.prepare_cached(query)?, None);
        let mut rows = query.query(values)?;
        while let Some(row) = rows.next()? {
            let time: i64 = row.get(0)?;
            if last.is_some_and(|last| time < last) {
                return Ok(last.map(Timestamp::of_millis));
            }
            if !take(row.get_ref(1)?.as_str().unwrap_or_default())? {
                last = Some(time);
            }
        }
        Ok(None)
    }

    pub(super) fn entries(
        &self,
        query: &str,
        values: impl Params,
    ) -> Result<Vec<(Timestamp, Entry)>, Error> {
        let mut query = self.sql.prepare(query)?;
        let rows = query.query_map(values, |row| Ok((row.get(0)?, row.get::<_, String>(1)?)))?;
        rows.map(|row| {
            let (time, text) = row?;
            Ok((Timestamp::of_millis(time), serde_json::from_str(&text)?))
        })
        .collect()
    }

    /// The application's user, if the viewer may see it.
    fn user_for(&self, app: AppId, viewer: &Viewer) -> Result<Option<String>, Error> {
        let mut query = self.sql.prepare_cached(
            "SELECT user, queue, view_acl FROM apps WHERE cluster = ? AND number = ?",
        )?;
        let row: Option<(String, String, String)> =
            query.query_row(key_of(app), |row| row.try_into()).optional()?;
        Ok(row
            .filter(|(user, queue, acl)| viewer.may_view(user, queue, acl))
            .map(|(user, ..)| user))
    }

    /// An application's life up to `before`, or only as far as it concerns one container. `None` if
    /// the history does not have it. The inner value is `None` if the viewer may not see it.
    pub fn life(
        &self,
        app: AppId,
        (before, container): (Timestamp, Option<ContainerId>),
        viewer: &Viewer,
    ) -> Result<Option<Option<Life>>, Error> {
        let _reading = self.sql.unchecked_transaction()?;
        let Some(own) = summary::read(&self.sql, app)? else { return Ok(None) };
        if !viewer.may_view(&own.facts.user, &own.facts.queue, &own.facts.view_acl) {
            return Ok(Some(None));
        }
        let mut life = Life {
            facts: own.facts,
            totals: own.totals,
            attempts: own.attempts,
            failures: own.failures,
            ..Life::default()
        };
        let mark = container
            .map(|id| format!("[{},{},", id.attempt.number, id.number))
            .unwrap_or_default();
        let query = "SELECT time, entry FROM log WHERE cluster = ? AND number = ? AND time < ? ORDER BY time DESC";
        let ((cluster, number), mut bytes) = (key_of(app), 0);
        life.cut_at = self.scan(query, params![cluster, number, before.millis()], |text| {
            if text.contains(&mark) {
                bytes += text.len();
                stretch_in(text)?.inspect(|stretch| life.add(stretch));
            }
            Ok(bytes < LIFE_BYTES && container.is_none_or(|id| !life.containers.contains_key(&id)))
        })?;
        Ok(Some(Some(life)))
    }

    /// `open` are the stretches that have not been written yet.
    pub fn host_past(
        &self,
        host: &str,
        before: Timestamp,
        open: &[Stretch],
        viewer: &Viewer,
    ) -> Result<HostPast, Error> {
        let _reading = self.sql.unchecked_transaction()?;
        let query = "SELECT time, entry FROM log INDEXED BY log_by_host WHERE kind = 'node'
            AND json_extract(entry, '$.node.node') BETWEEN ?1 || ':' AND ?1 || ';' ORDER BY time DESC, id DESC LIMIT ?2";
        let changes = self.entries(query, params![host, HOST_CHANGES])?.into_iter();
        let changes =
            Vec::from_iter(changes.filter_map(|(time, entry)| Some((time, entry.into_node()?))));
        // Nothing ends on a host long after it has left.
        let left = changes
            .first()
            .filter(|(_, last)| last.has_left())
            .map(|(time, _)| time.millis() + HOUR);
        let mut found = BTreeMap::new();
        let mut add = |stretch: &Stretch| {
            let own = stretch
                .containers()
                .filter(|own| own.node.as_ref().is_some_and(|node| node.host.as_str() == host));
            found.extend(own.map(|own| ((own.time.end, own.id), own)));
            found.len()
        };
        open.iter().for_each(|stretch| _ = add(stretch));
        let (mark, mut bytes, mut count) = (format!("{host}:"), 0, 0);
        let query =
            "SELECT time, entry FROM log WHERE kind = 'app' AND time < ? ORDER BY time DESC";
        let next = self.scan(query, [before.millis().min(left.unwrap_or(i64::MAX))], |text| {
            bytes += BYTES_OF_ROW + text.len();
            if text.contains(&mark)
                && let Some(stretch) = stretch_in(text)?
            {
                count = add(&stretch);
            }
            Ok(bytes < SEARCH_BYTES && count < HOST_CONTAINERS)
        })?;
        let with_user =
            |own: PastContainer| self.user_for(own.id.app(), viewer).map(|user| (own, user));
        let containers = found.into_values().rev().map(with_user).collect::<Result<_, _>>()?;
        Ok(HostPast { changes, containers, next })
    }

    /// The hosts whose last change, since `since`, was for the worse.
    pub fn troubled_hosts(&self, since: Timestamp) -> Result<Vec<(Timestamp, NodeChange)>, Error> {
        let query =
            "SELECT time, entry FROM hosts WHERE state IN ('LOST', 'UNHEALTHY') AND time >= ?";
        let all = self.entries(query, [since.millis()])?.into_iter();
        Ok(all.filter_map(|(time, entry)| Some((time, entry.into_node()?))).collect())
    }

    /// The partitions' samples since `since`, oldest first.
    pub fn partition_samples(
        &self,
        since: Timestamp,
    ) -> Result<Vec<(Timestamp, Vec<PartitionUse>)>, Error> {
        let query =
            "SELECT time, entry FROM log WHERE kind = 'partitions' AND time >= ? ORDER BY time";
        let own = |(time, entry)| {
            if let Entry::Partitions(all) = entry { Some((time, all)) } else { None }
        };
        Ok(self.entries(query, [since.millis()])?.into_iter().filter_map(own).collect())
    }
}
