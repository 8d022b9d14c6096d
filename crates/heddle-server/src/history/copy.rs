//! A standby's copy of the history, which it exchanges with the active manager's.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_config::Config;
use heddle_history::{Database, Exchange};
use heddle_wire::proto::HeddleHistoryProto;
use heddle_wire::{CallError, Client, KerberosLogin, Login, ServerPrincipal, class};

use super::keeper::{TRIM_EVERY, trim};
use super::{Question, bounds};
use crate::Security;
use crate::state::DataDir;

const COPY_EVERY: Duration = Duration::from_secs(1);
/// The pause after a refusal, such as that of Hadoop's manager, which has no history.
const REST: Duration = Duration::from_secs(30);

type Failure = Box<dyn Error + Send + Sync>;

struct Copy {
    file: PathBuf,
    database: Option<Database>,
}

impl Copy {
    async fn with<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Database) -> Result<T, heddle_history::Error> + Send + 'static,
    ) -> Result<T, Failure> {
        let (file, open) = (self.file.clone(), self.database.take());
        let (database, outcome) = tokio::task::spawn_blocking(move || {
            let mut database = open.map_or_else(|| Database::open(&file), Ok)?;
            work(&mut database).map(|outcome| (database, outcome))
        })
        .await??;
        self.database = Some(database);
        Ok(outcome)
    }

    /// Goes on until neither side has more for the other.
    async fn exchange_with(&mut self, client: &mut Client) -> Result<(), Failure> {
        let mut own = self.with(|database| database.exchange(None)).await?;
        loop {
            let json = Some(serde_json::to_string(&Question::Exchange(own))?);
            let reply = client.call(&HeddleHistoryProto { json }).await?;
            let theirs: Exchange = serde_json::from_str(reply.json())?;
            let has_more = theirs.is_full();
            own = self.with(move |database| database.exchange(Some(&theirs))).await?;
            if !has_more && !own.has_entries() {
                return Ok(());
            }
        }
    }
}

/// Runs for as long as the manager `own_id` stands by.
pub fn copy_history(
    config: &Config,
    own_id: &str,
    data: &DataDir,
    security: &Arc<Security>,
) -> impl Future<Output = ()> + use<> {
    let login = match security.kerberos() {
        None => Login::user(config.server_user.clone()),
        Some(own) => Login::Kerberos(KerberosLogin {
            initiator: own.initiator().clone(),
            server: ServerPrincipal {
                principal: config
                    .security
                    .kerberos
                    .as_ref()
                    .map(|set| set.principal.value.to_string()),
                pattern: None,
            },
            proxy_user: None,
            allows_simple: false,
        }),
    };
    let others =
        config.failover.iter().flat_map(|all| &all.managers).filter(|(id, _)| id != own_id);
    let client =
        |address| Client::new(address, login.clone()).with_protection(security.protection());
    let mut others =
        Vec::from_iter(others.map(|(id, own)| (id.clone(), client(&own.client.value))));
    let (bounds, mut copy) =
        (config.history.as_ref().map(bounds), Copy { file: data.history(), database: None });
    async move {
        let Some(bounds) = bounds else { return };
        let (mut next_trim, mut last_fault) = (Instant::now(), None);
        loop {
            let mut fault = None;
            for (id, client) in &mut others {
                // One that is down, or stands by too, has nothing to give.
                let is_absent = |error: &Failure| match error.downcast_ref() {
                    Some(CallError::Remote(refusal)) => refusal.class == class::STANDBY,
                    Some(CallError::Io(cause)) => {
                        cause.get_ref().is_none_or(|why| !why.is::<heddle_wire::sasl::SaslError>())
                    }
                    _ => false,
                };
                let error =
                    copy.exchange_with(client).await.err().filter(|error| !is_absent(error));
                fault = fault
                    .or(error.map(|error| format!("cannot copy the history from {id}: {error}")));
            }
            if Instant::now() >= next_trim {
                next_trim = Instant::now() + TRIM_EVERY;
                let trimmed = copy.with(move |database| trim(database, bounds)).await;
                fault = fault
                    .or(trimmed.err().map(|error| format!("cannot write the history: {error}")));
            }
            fault.iter().filter(|_| fault != last_fault).for_each(|why| tracing::warn!("{why}"));
            tokio::time::sleep(if fault.is_some() { REST } else { COPY_EVERY }).await;
            last_fault = fault;
        }
    }
}
