//! Reading the configuration again: on a refresh, and when the allocation file changes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use heddle_config::{
    Addresses, AllocationFile, Colour, Config, Diagnostic, Environment, Failover, FileVersion,
    Loaded, NodeRules, Properties, Topology, render,
};
use heddle_manager::input::{CheckAdmin, Refresh};
use heddle_model::{Caller, RefusalKind};
use heddle_wire::RemoteError;
use tokio::sync::MutexGuard;

use crate::Shared;
use crate::callers::Directory;

/// A file is loaded once two looks in a row have found it the same, so never while it is written.
const LOOK_EVERY: Duration = Duration::from_secs(2);

/// Where the configuration came from.
#[derive(Clone)]
pub struct ConfSource {
    pub dir: PathBuf,
    pub environment: Environment,
    /// What the site files held when they were last applied.
    pub properties: Arc<Properties>,
    pub allocation_file: Option<AllocationFile>,
    /// What the server was started with, of all that only a start reads.
    fixed: Arc<Fixed>,
}

/// Each part's name, and its value as text.
struct Fixed(Vec<(&'static str, String)>);

impl Fixed {
    fn of(config: &Config) -> Fixed {
        let Addresses { client, scheduler, resource_tracker, admin, web, bind_host } =
            &config.addresses;
        let addresses =
            [client, scheduler, resource_tracker, admin, web].map(|address| &address.value);
        let racks = match &config.topology {
            Topology::Script(script) => format!("{:?}", script.value),
            other => format!("{other:?}"),
        };
        let failover = |ha: &Failover| {
            let acls = ha.managers.iter().map(|(id, _)| (ha.root_grants(id), ha.state_grants(id)));
            let access = (&ha.logins, &ha.grants, acls.collect::<Vec<_>>());
            format!("{:?}", (&ha.quorum, &ha.cluster_id, &ha.own_id, ha.session_timeout, access))
        };
        Fixed(vec![
            (
                "the manager's addresses",
                format!("{addresses:?} {:?}", bind_host.as_ref().map(|host| &host.value)),
            ),
            ("failover", config.failover.as_ref().map(failover).unwrap_or_default()),
            ("racks", racks),
            ("heddle.hosts-file", format!("{:?}", config.hosts)),
            ("the web settings", format!("{:?}", config.web)),
            ("the rolling of keys", format!("{:?}", config.keys)),
        ])
    }

    /// A warning for each part that differs in `new`.
    fn changes(&self, new: &Fixed) -> impl Iterator<Item = Diagnostic> {
        let changed = self.0.iter().zip(&new.0).filter(|(old, new)| old != new);
        changed.map(|((what, _), _)| {
            Diagnostic::warning(format!("a change of {what} takes effect at the next start"))
        })
    }
}

/// A warning for each change that a refresh from `old` to `new` would not apply.
pub fn awaiting_restart(old: &Config, new: &Config) -> Vec<Diagnostic> {
    Fixed::of(old).changes(&Fixed::of(new)).collect()
}

/// What is to be read again.
#[derive(Clone, Copy)]
pub(crate) enum Files {
    All,
    /// An edit of the site files waits for its refresh.
    Allocations,
}

impl ConfSource {
    /// Reads and checks a conf directory.
    pub fn load(dir: PathBuf, environment: Environment) -> Loaded<(Config, ConfSource)> {
        Properties::read(&dir).and_then(|read| ConfSource::apply(dir, environment, read.into()))
    }

    fn apply(
        dir: PathBuf,
        environment: Environment,
        properties: Arc<Properties>,
    ) -> Loaded<(Config, ConfSource)> {
        Config::from_properties(&properties, &environment).map(|config| {
            let allocation_file = config.allocation_file.clone();
            let fixed = Fixed::of(&config).into();
            (config, ConfSource { dir, environment, properties, allocation_file, fixed })
        })
    }

    /// With the warnings, as text.
    pub(crate) fn reload(self, files: Files) -> Result<(Config, ConfSource, String), String> {
        let loaded = match files {
            Files::All => ConfSource::load(self.dir, self.environment),
            Files::Allocations => ConfSource::apply(self.dir, self.environment, self.properties),
        };
        let ((config, source), mut warnings) = loaded.into_result().map_err(|e| e.to_string())?;
        let files = self.allocation_file.as_ref().zip(source.allocation_file.as_ref());
        if let Some(objection) = files.and_then(|(old, new)| old.objection_to(new)) {
            return Err(objection);
        }
        warnings.extend(self.fixed.changes(&source.fixed));
        Ok((config, ConfSource { fixed: self.fixed, ..source }, render(&warnings, Colour::Plain)))
    }
}

pub(crate) fn refuse(why: String) -> RemoteError {
    RefusalKind::Other.because(format!("nothing was changed:\n{why}")).into()
}

pub(crate) async fn off_thread<T: Send + 'static>(
    read: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, RemoteError> {
    let read = tokio::task::spawn_blocking(read).await;
    read.unwrap_or_else(|error| Err(error.to_string())).map_err(refuse)
}

impl Shared {
    /// Nobody but an administrator gets as far as having the files read.
    async fn conf_for(&self, caller: &Caller) -> Result<MutexGuard<'_, ConfSource>, RemoteError> {
        let check = CheckAdmin { action: "refresh the configuration", caller: caller.clone() };
        self.core.call(check).await??;
        Ok(self.conf.lock().await)
    }

    /// The files go through the same checks as at the start. Gives their warnings.
    pub(crate) async fn refresh(
        &self,
        files: Files,
        caller: Caller,
    ) -> Result<String, RemoteError> {
        let mut conf = self.conf_for(&caller).await?;
        self.catch_up(&mut conf).await?;
        let (source, user) = (conf.clone(), caller.user.clone());
        let (config, source, warnings) = off_thread(move || source.reload(files)).await?;
        self.prepare_for(&config);
        let directory = Directory::new(&config);
        // The administrators may have been refreshed on their own since the site files were applied.
        let keeps_admins = matches!(files, Files::Allocations);
        let refresh = Refresh { settings: config.manager.into(), keeps_admins, caller };
        self.core.call(refresh).await?.map_err(|refusal| refuse(refusal.message))?;
        if let Files::All = files {
            self.edit_directory(|old| *old = directory);
        }
        *conf = source;
        self.record_overruling(&conf, user).await?;
        if !warnings.is_empty() {
            tracing::warn!("the configuration has warnings:\n{warnings}");
        }
        Ok(warnings)
    }

    /// For a refresh of one part of the configuration, which the caller applies.
    pub(crate) async fn read_config(&self, caller: &Caller) -> Result<Config, RemoteError> {
        let source = self.conf_for(caller).await?.clone();
        let (config, ..) = off_thread(move || source.reload(Files::All)).await?;
        self.prepare_for(&config);
        Ok(config)
    }

    pub(crate) async fn read_node_rules(&self, caller: &Caller) -> Result<NodeRules, RemoteError> {
        let ConfSource { dir, environment, .. } = self.conf_for(caller).await?.clone();
        let load = move || NodeRules::load(&dir, &environment).into_result();
        off_thread(move || load().map(|(rules, _)| rules).map_err(|error| error.to_string())).await
    }
}

/// Reloads the Fair Scheduler's allocation file whenever it changes.
pub(crate) async fn watch_allocations(shared: Arc<Shared>) {
    let (mut seen, mut refused) = (None, None);
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let ConfSource { allocation_file, environment, .. } = shared.conf.lock().await.clone();
        let Some(AllocationFile { path, version: loaded }) = allocation_file else { return };
        let version = tokio::fs::metadata(&path).await.ok().as_ref().map(FileVersion::of);
        let is_steady = seen.replace(version) == Some(version);
        if !is_steady || version == loaded || refused == Some(version) {
            continue;
        }
        let (caller, subject) =
            (Caller::without_groups(environment.user), path.display().to_string());
        let outcome = shared.refresh(Files::Allocations, caller.clone()).await;
        match crate::audit_log::note("refreshQueues", &caller, &subject, outcome) {
            Ok(_) => tracing::info!("reloaded {}", path.display()),
            Err(error) => {
                tracing::error!("cannot reload {}: {error}", path.display());
                refused = Some(version);
            }
        }
    }
}
