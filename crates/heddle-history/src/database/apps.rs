//! Questions about applications: listings, one's story, and the demand of a period.

use heddle_model::{AppId, AppState, Explanation};
use rusqlite::{Row, named_params};
use serde::{Deserialize, Serialize};

use super::{Database, key_of, summary};
use crate::demand::{AppDemand, Demand};
use crate::{Amounts, AppRow, Entry, Error, Viewer, story};

/// A page of demand ends with the application that takes it past so many bytes of entries.
const DEMAND_BYTES: usize = 8 << 20;

/// Times are milliseconds since 1970. An application matches if it was there at any time between them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AppQuery {
    pub user: Option<String>,
    /// A queue's full path, which matches those below it too, or the last part of a leaf's.
    pub queue: Option<String>,
    /// If empty, all.
    pub states: Vec<String>,
    pub since: Option<i64>,
    pub until: Option<i64>,
    /// Only the applications with lower ids.
    pub before: Option<String>,
    pub limit: usize,
}

impl AppQuery {
    pub const USUAL_LIMIT: usize = 1000;
    pub const MOST_ROWS: usize = 50_000;

    pub fn states() -> impl Iterator<Item = &'static str> {
        AppState::ALL.iter().map(|state| state.as_str()).chain([summary::UNKNOWN])
    }
}

pub(super) fn id_in(row: &Row<'_>) -> rusqlite::Result<AppId> {
    Ok(AppId { cluster: row.get::<_, i64>(0)?.cast_unsigned(), number: row.get(1)? })
}

fn parse_key(id: Option<&str>) -> Result<Option<(i64, u32)>, Error> {
    id.map(|id| id.parse().map(key_of).map_err(|why| Error::Question(format!("{why}")))).transpose()
}

impl Database {
    /// The newest that match, the oldest of them first.
    pub fn apps(&self, query: &AppQuery, viewer: &Viewer) -> Result<Vec<AppRow>, Error> {
        if !(1..=AppQuery::MOST_ROWS).contains(&query.limit) {
            return Err(Error::Question(format!(
                "the limit must be from 1 to {}",
                AppQuery::MOST_ROWS
            )));
        }
        let _reading = self.sql.unchecked_transaction()?;
        // A condition that is not wanted would cost time on each row, so it is made a constant.
        let when = |is_wanted: bool, name: &str, condition: &str| {
            if is_wanted { condition.to_owned() } else { format!("({name} IS NULL OR 1)") }
        };
        let queue = match query.queue.as_deref() {
            Some(path) if path.starts_with("root.") => {
                "(queue >= :queue AND queue < :queue || '/' AND (queue = :queue OR queue > :queue || '.'))"
            }
            _ => {
                "(substr(queue, -length(:queue) - 1) = '.' || :queue OR instr(queue, 'root.' || :queue || '.') = 1 OR queue = :queue)"
            }
        };
        let conditions = [
            when(query.user.is_some(), ":user", "user = :user"),
            when(query.since.is_some(), ":since", "(+finished IS NULL OR +finished >= :since)"),
            when(query.until.is_some(), ":until", "submitted < :until"),
            when(!query.states.is_empty(), ":states", "instr(:states, state)"),
            when(query.queue.as_ref().is_some_and(|name| name != "root"), ":queue", queue),
        ];
        let mut scan = self.sql.prepare(&format!(
            "SELECT cluster, number, user, queue, view_acl FROM apps WHERE (cluster, number) < (:cluster, :number) AND {}
            ORDER BY cluster DESC, number DESC",
            conditions.join(" AND ")
        ))?;
        let (cluster, number) = parse_key(query.before.as_deref())?.unwrap_or((i64::MAX, 0));
        let (mut found, mut rows) = (
            Vec::new(),
            scan.query(named_params! {
                ":cluster": cluster, ":number": number, ":user": query.user, ":queue": query.queue,
                ":since": query.since, ":until": query.until, ":states": query.states.join(" "),
            })?,
        );
        while found.len() < query.limit
            && let Some(row) = rows.next()?
        {
            let text = |index| {
                row.get_ref(index).ok().and_then(|value| value.as_str().ok()).unwrap_or_default()
            };
            let may_view = viewer.may_view(text(2), text(3), text(4));
            if (may_view || viewer.lists_all())
                && let Some(summary) = summary::read(&self.sql, id_in(row)?)?
            {
                found.push(AppRow::of_facts(id_in(row)?.to_string(), summary.facts, may_view));
            }
        }
        found.reverse();
        Ok(found)
    }

    /// How many applications [`Database::usage`] counts for the same period, user and queue, and the
    /// newest of them after the first `skip`. Its cost goes by the time since the period began.
    pub fn billed_apps(
        &self,
        query: &AppQuery,
        skip: usize,
        viewer: &Viewer,
    ) -> Result<(usize, Vec<AppRow>), Error> {
        let _reading = self.sql.unchecked_transaction()?;
        let mut scan = self.sql.prepare(
            "SELECT cluster, number, user, queue, moves FROM apps INDEXED BY apps_by_end
            WHERE (finished IS NULL OR finished > :since) AND submitted < :until
            AND (:user IS NULL OR user = :user) AND (:states = '' OR instr(:states, state))",
        )?;
        let (since, until) = (query.since.unwrap_or(0), query.until.unwrap_or(i64::MAX));
        let mut rows = scan.query(named_params! {
            ":since": since, ":until": until, ":user": query.user, ":states": query.states.join(" "),
        })?;
        let mut found = Vec::new();
        while let Some(row) = rows.next()? {
            let text = |index| row.get_ref(index).ok().and_then(|value| value.as_str().ok());
            let moves: Vec<(String, i64)> = text(4).map_or(Ok(Vec::new()), serde_json::from_str)?;
            let stays = moves
                .iter()
                .map(|(queue, end)| (&**queue, *end))
                .chain(text(3).map(|queue| (queue, i64::MAX)));
            let starts = [i64::MIN].into_iter().chain(moves.iter().map(|(_, end)| *end));
            let is_counted = |((queue, end), start): ((&str, i64), i64)| {
                start < until
                    && end > since
                    && viewer.counts((text(2).unwrap_or_default(), queue), query.queue.as_deref())
            };
            if stays.zip(starts).any(is_counted) {
                found.push(id_in(row)?);
            }
        }
        found.sort_unstable_by(|a, b| b.cmp(a));
        let mut page = Vec::new();
        for &id in found.iter().skip(skip).take(query.limit) {
            page.extend(
                summary::read(&self.sql, id)?
                    .map(|own| AppRow::of_facts(id.to_string(), own.facts, true)),
            );
        }
        Ok((found.len(), page))
    }

    /// `None` if the history has no end of it. The inner value is `None` if the viewer may not see it.
    pub fn story(&self, app: AppId, viewer: &Viewer) -> Result<Option<Option<Explanation>>, Error> {
        let ended = summary::read(&self.sql, app)?.filter(|own| own.facts.finished.is_some());
        Ok(ended.map(|own| {
            viewer
                .may_view(&own.facts.user, &own.facts.queue, &own.facts.view_acl)
                .then(|| story::tell(app, &own))
        }))
    }

    /// A page of the applications that were there in a period, from the id `after` on.
    pub fn demand(&self, since: i64, until: i64, after: Option<&str>) -> Result<Demand, Error> {
        let _reading = self.sql.unchecked_transaction()?;
        let (cluster, number) = parse_key(after)?.unwrap_or((-1, 0));
        let mut apps = self.sql.prepare(
            "SELECT cluster, number FROM apps WHERE (cluster, number) > (?, ?) AND submitted < ?
            AND (+finished IS NULL OR +finished > ?) ORDER BY cluster, number",
        )?;
        let mut entries = self.sql.prepare("SELECT entry FROM log WHERE cluster = ? AND number = ? AND time >= ? ORDER BY time, id")?;
        let (mut demand, mut bytes) = (Demand { since, until, ..Demand::default() }, 0);
        for id in apps.query_map((cluster, number, until, since), id_in)? {
            if bytes > DEMAND_BYTES {
                demand.next = demand.apps.last().map(|app| app.id.clone());
                break;
            }
            let id = id?;
            let Some(summary) = summary::read(&self.sql, id)? else { continue };
            let mut app = AppDemand {
                id: id.to_string(),
                facts: summary.facts,
                totals: summary.totals,
                requests: Vec::new(),
            };
            app.facts.diagnostics.clear();
            bytes += size_of::<AppDemand>();
            let (cluster, number) = key_of(id);
            for text in
                entries.query_map((cluster, number, since), |row| row.get::<_, String>(0))?
            {
                let text = text?;
                bytes += text.len();
                if let Entry::App(stretch) = serde_json::from_str(&text)? {
                    stretch
                        .requests
                        .into_iter()
                        .for_each(|request| app.add(request, stretch.start));
                }
            }
            demand.apps.push(app);
        }
        if demand.next.is_none() {
            demand.nodes = self.last_nodes()?;
        }
        Ok(demand)
    }

    /// Each host as it last ran.
    fn last_nodes(&self) -> Result<Vec<(Amounts, String)>, Error> {
        let query = "SELECT time, entry FROM hosts WHERE state != 'DECOMMISSIONED' ORDER BY host";
        let changes =
            self.entries(query, [])?.into_iter().filter_map(|(_, entry)| entry.into_node());
        Ok(changes.map(|own| (own.size, own.label)).collect())
    }
}
