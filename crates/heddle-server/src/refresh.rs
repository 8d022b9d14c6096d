//! Reading the configuration again: on a refresh, and when the queues' file changes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use heddle_config::edit::ConfCopy;
use heddle_config::{
    AllocationFile, Colour, Config, Environment, Loaded, NodeRules, Properties, QueuesFile,
    Schedule, Schedules, render,
};
use heddle_manager::input::{CheckAdmin, Refresh};
use heddle_model::settings::ManagerSettings;
use heddle_model::{Caller, Timestamp};
use heddle_wire::RemoteError;
use tokio::sync::MutexGuard;

use crate::Shared;
use crate::callers::Directory;
use crate::conf_error::{ConfError, off_thread};
use crate::file_watch::FileWatch;
use crate::start_settings::StartSettings;

/// How soon a change of the allocation file is in force.
const USUAL_DELAY: Duration = Duration::from_secs(4);

/// Where the configuration came from.
#[derive(Clone)]
pub struct ConfSource {
    pub dir: PathBuf,
    pub environment: Environment,
    /// What the site files held when they were last applied.
    pub properties: Arc<Properties>,
    pub allocation_file: Option<AllocationFile>,
    /// The same with the allocation file's text, to try changes on.
    pub(crate) copy: ConfCopy,
    pub(crate) schedules: Arc<Schedules>,
    /// The settings of the times between schedules, if there are any schedules.
    unscheduled: Option<Arc<ManagerSettings>>,
    /// The time for which the schedule in force was chosen. `None` until one has been.
    pub(crate) scheduled_at: Option<Timestamp>,
    /// The Capacity Scheduler's file, just before `properties` were read.
    queues_file: QueuesFile,
    auto_refresh: Option<Duration>,
    /// What the server was started with, of the settings that only a start reads.
    at_start: Arc<StartSettings>,
}

/// How the refreshes of the queues have gone in this term. A caller without the right makes none.
#[derive(Clone, Copy, Default)]
pub struct Refreshes {
    pub applied: u64,
    pub refused: u64,
    /// Whether the last one was refused, so that the files are not what is in force.
    pub is_last_refused: bool,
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
        let queues_file = QueuesFile::in_dir(&dir);
        Properties::read(&dir)
            .and_then(|read| ConfSource::apply(dir, environment, read.into(), queues_file))
    }

    fn apply(
        dir: PathBuf,
        environment: Environment,
        properties: Arc<Properties>,
        queues_file: QueuesFile,
    ) -> Loaded<(Config, ConfSource)> {
        Config::from_properties(&properties, &environment).map(|config| {
            let source = ConfSource {
                copy: ConfCopy::new(properties.clone(), &environment),
                dir,
                environment,
                properties,
                allocation_file: config.allocation_file.clone(),
                schedules: config.schedules.clone().into(),
                unscheduled: config.schedules.all().first().map(|_| config.manager.clone().into()),
                scheduled_at: None,
                queues_file,
                auto_refresh: config.auto_refresh,
                at_start: StartSettings::of(&config).into(),
            };
            (config, source)
        })
    }

    pub(crate) fn schedule(&self) -> Option<&Schedule> {
        self.schedules.at(self.scheduled_at?)
    }

    /// There must be schedules.
    pub(crate) fn settings_at(&self, time: Timestamp) -> ManagerSettings {
        let scheduled = self.schedules.at(time).map(|own| &own.settings);
        scheduled.or(self.unscheduled.as_deref()).expect("there are schedules").clone()
    }

    /// Reads `files` again. The third value is their warnings, as text.
    pub(crate) fn reload(self, files: Files) -> Result<(Config, ConfSource, String), ConfError> {
        let loaded = match files {
            Files::All => ConfSource::load(self.dir, self.environment),
            Files::Allocations => {
                ConfSource::apply(self.dir, self.environment, self.properties, self.queues_file)
            }
        };
        let ((config, source), mut warnings) = loaded.into_result()?;
        let files = self.allocation_file.as_ref().zip(source.allocation_file.as_ref());
        if let Some(objection) = files.and_then(|(old, new)| old.objection_to(new)) {
            return Err(ConfError::Objection(objection));
        }
        if let Some(objection) = self.at_start.objection_to(&source.at_start) {
            return Err(ConfError::Objection(objection));
        }
        warnings.extend(self.at_start.changes(&source.at_start));
        Ok((
            config,
            ConfSource { at_start: self.at_start, scheduled_at: self.scheduled_at, ..source },
            render(&warnings, Colour::Plain),
        ))
    }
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
        let outcome = self.apply_files(&mut conf, files, caller).await;
        if outcome.is_err() {
            let mut refreshes = self.refreshes.lock();
            (refreshes.refused, refreshes.is_last_refused) = (refreshes.refused + 1, true);
        }
        outcome
    }

    pub fn refreshes(&self) -> Refreshes {
        *self.refreshes.lock()
    }

    async fn apply_files(
        &self,
        conf: &mut ConfSource,
        files: Files,
        caller: Caller,
    ) -> Result<String, RemoteError> {
        self.catch_up(conf).await?;
        let (source, user) = (conf.clone(), caller.user.clone());
        let (config, mut source, warnings) = off_thread(move || source.reload(files)).await?;
        self.prepare_for(&config);
        let directory = Directory::new(&config);
        // The administrators may have been refreshed on their own since the site files were applied.
        let keeps_admins = matches!(files, Files::Allocations);
        source.scheduled_at = Some(SystemTime::now().into());
        let settings = config.into_settings_at(source.scheduled_at).into();
        let refresh = Refresh { settings, keeps_admins, caller };
        self.core.call(refresh).await?.map_err(|refusal| ConfError::Objection(refusal.message))?;
        if let Files::All = files {
            self.edit_directory(|old| *old = directory);
        }
        self.set_conf(conf, source, user.as_str());
        self.record_overruling(conf, user).await?;
        if !warnings.is_empty() {
            tracing::warn!("the configuration has warnings:\n{warnings}");
        }
        Ok(warnings)
    }

    /// Notes that `new` is in force, and passes its queues on to Hadoop's store of them.
    pub(crate) fn set_conf(&self, conf: &mut ConfSource, new: ConfSource, user: &str) {
        let mut changes = conf.copy.changes_to(&new.copy);
        let [old, due] = [&*conf, &new].map(|own| crate::schedules::name_of(own.schedule()));
        changes.extend((old != due).then(|| format!("{due} is now in force")));
        self.note_conf_change(user, changes);
        if let Some(outbox) = &self.stored_queues {
            outbox.edit(|properties| *properties = new.properties.clone());
        }
        *conf = new;
        let mut refreshes = self.refreshes.lock();
        (refreshes.applied, refreshes.is_last_refused) = (refreshes.applied + 1, false);
    }

    /// Reads the files for a refresh of one part of the configuration, which the caller applies.
    pub(crate) async fn read_config(&self, caller: &Caller) -> Result<Config, RemoteError> {
        let source = self.conf_for(caller).await?.clone();
        let (config, ..) = off_thread(move || source.reload(Files::All)).await?;
        self.prepare_for(&config);
        Ok(config)
    }

    pub(crate) async fn read_node_rules(&self, caller: &Caller) -> Result<NodeRules, RemoteError> {
        let ConfSource { dir, environment, .. } = self.conf_for(caller).await?.clone();
        let (rules, warnings) =
            off_thread(move || Ok(NodeRules::load(&dir, &environment).into_result()?)).await?;
        if !warnings.is_empty() {
            tracing::warn!(
                "the lists of nodes have warnings:\n{}",
                render(&warnings, Colour::Plain)
            );
        }
        Ok(rules)
    }
}

/// Reloads the Fair Scheduler's allocation file whenever it changes, and the Capacity Scheduler's
/// file while the monitor has that policy.
pub(crate) async fn watch_queues(shared: Arc<Shared>) {
    let (mut watch, mut delay) = (FileWatch::default(), Duration::ZERO);
    loop {
        FileWatch::pause(delay).await;
        let conf = shared.conf.lock().await.clone();
        delay = conf.auto_refresh.unwrap_or(USUAL_DELAY);
        let (path, loaded, files) = match (conf.allocation_file, conf.queues_file) {
            (Some(AllocationFile { path, version }), _) => (path, version, Files::Allocations),
            (None, QueuesFile { path, version }) if conf.auto_refresh.is_some() => {
                (path, version, Files::All)
            }
            // A refresh may turn the policy on.
            (None, _) => continue,
        };
        let subject = path.display().to_string();
        let Some(version) = watch.look(&path, loaded).await else { continue };
        // The other files alone would be read as a cluster with one queue.
        if let (None, Files::All) = (version, files) {
            tracing::error!("cannot reload {subject}: it is absent; put it back");
            continue;
        }
        let caller = Caller::without_groups(shared.user.clone());
        let outcome = shared.refresh(files, caller.clone()).await;
        match crate::audit_log::note("refreshQueues", &caller, &subject, outcome) {
            Ok(_) => tracing::info!("reloaded {subject}"),
            Err(error) => tracing::error!("cannot reload {subject}: {error}"),
        }
    }
}
