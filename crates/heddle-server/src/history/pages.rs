//! What only the console's pages ask of the history.

use heddle_history::{
    AppQuery, AppRow, Database, HostPast, Life, NodeChange, PartitionUse, UsageQuery, UsageRow,
    UsageStep, Viewer,
};
use heddle_model::{AppId, Caller, ContainerId, Host, Timestamp};
use heddle_wire::RemoteError;

use super::Order;
use super::questions::{is_slow, may_not_view};
use crate::Shared;

/// A period's usage, as a whole and step by step.
pub struct UsageOverTime {
    pub rows: Vec<UsageRow>,
    pub steps: Vec<UsageStep>,
    /// Whether the caller is shown everyone's.
    pub is_whole: bool,
}

impl Shared {
    pub async fn usage_over_time(
        &self,
        query: UsageQuery,
        caller: Caller,
    ) -> Result<UsageOverTime, RemoteError> {
        let read = move |all: &Database, viewer: &Viewer| {
            let (rows, steps) = (all.usage(&query, viewer)?, all.usage_in_steps(&query, viewer)?);
            Ok(UsageOverTime { rows, steps, is_whole: viewer.sees_all() })
        };
        self.read_history(caller, true, read).await
    }

    /// See [`Database::billed_apps`]. The last value is whether the caller is shown everyone's.
    pub async fn billed_apps(
        &self,
        query: AppQuery,
        skip: usize,
        caller: Caller,
    ) -> Result<(usize, Vec<AppRow>, bool), RemoteError> {
        let read = move |all: &Database, viewer: &Viewer| {
            all.billed_apps(&query, skip, viewer)
                .map(|(count, rows)| (count, rows, viewer.sees_all()))
        };
        self.read_history(caller, false, read).await
    }

    /// See [`Database::life`]. It is as of the last second.
    pub async fn life(
        &self,
        app: AppId,
        part: (Timestamp, Option<ContainerId>),
        caller: Caller,
    ) -> Result<Option<Life>, RemoteError> {
        // What is written between the two readings comes twice, and nothing is missed.
        let open = self
            .history()?
            .order(|reply_to| Order::OpenStretch(app, reply_to))
            .await
            .ok_or_else(is_slow)?;
        let denial = may_not_view(&caller, app);
        let life = self
            .read_history(caller, false, move |all, viewer| all.life(app, part, viewer))
            .await?;
        let mut life = life.map(|own| own.ok_or(denial)).transpose()?;
        if let Some((life, open)) = life.as_mut().zip(open.filter(|_| part.0 == Timestamp::MAX)) {
            life.add(&open);
        }
        Ok(life)
    }

    /// What happened on a host, with the containers that ended there before `before`.
    pub async fn host_past(
        &self,
        host: Host,
        before: Timestamp,
        caller: Caller,
    ) -> Result<HostPast, RemoteError> {
        let open = self.history()?.order(|reply_to| Order::OpenStretchesOn(host.clone(), reply_to));
        let mut open = open.await.ok_or_else(is_slow)?;
        open.retain(|_| before == Timestamp::MAX);
        self.read_history(caller, false, move |all, viewer| {
            all.host_past(host.as_str(), before, &open, viewer)
        })
        .await
    }

    pub async fn troubled_hosts(
        &self,
        since: Timestamp,
    ) -> Result<Vec<(Timestamp, NodeChange)>, RemoteError> {
        let caller = Caller::without_groups(self.user.clone());
        self.read_history(caller, false, move |all, _| all.troubled_hosts(since)).await
    }

    pub async fn partition_samples(
        &self,
        since: Timestamp,
    ) -> Result<Vec<(Timestamp, Vec<PartitionUse>)>, RemoteError> {
        let caller = Caller::without_groups(self.user.clone());
        self.read_history(caller, false, move |all, _| all.partition_samples(since)).await
    }
}
