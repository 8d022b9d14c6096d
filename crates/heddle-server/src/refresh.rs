//! Reading the configuration again: on a refresh, and when the allocation file changes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use heddle_config::{
    AllocationFile, Colour, Config, Environment, FileVersion, Loaded, Properties, render,
};
use heddle_model::{Caller, RefusalKind};
use heddle_wire::RemoteError;

use crate::Shared;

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
            (config, ConfSource { dir, environment, properties, allocation_file })
        })
    }

    fn reload(self, files: Files) -> Result<(Config, ConfSource), String> {
        let loaded = match files {
            Files::All => ConfSource::load(self.dir, self.environment),
            Files::Allocations => ConfSource::apply(self.dir, self.environment, self.properties),
        };
        let ((config, source), warnings) = loaded.into_result().map_err(|e| e.to_string())?;
        // A start may do without the file. Here its loss would drop every limit and ACL.
        if let Some((old, new)) = self.allocation_file.zip(source.allocation_file.as_ref())
            && old.version.is_some()
            && new.version.is_none()
        {
            return Err(format!("there is no allocation file {}; put it back", new.path.display()));
        }
        if !warnings.is_empty() {
            tracing::warn!("the configuration has warnings:\n{}", render(&warnings, Colour::Plain));
        }
        Ok((config, source))
    }
}

impl Shared {
    /// The files go through the same checks as at the start.
    pub(crate) async fn refresh(&self, files: Files, caller: Caller) -> Result<(), RemoteError> {
        let asker = caller.clone();
        self.manager.read(move |m| m.check_may_refresh(&asker)).await??;
        let mut conf = self.conf.lock().await;
        let source = conf.clone();
        let loaded = tokio::task::spawn_blocking(move || source.reload(files)).await;
        let refuse =
            |why: String| RefusalKind::Other.because(format!("nothing was changed:\n{why}"));
        let (config, source) = loaded.unwrap_or_else(|e| Err(e.to_string())).map_err(refuse)?;
        let outcome = self.manager.call(move |m| m.refresh(config.manager, &caller)).await?;
        outcome.map_err(|refusal| refuse(refusal.message))?;
        *conf = source;
        Ok(())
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
        match shared.refresh(Files::Allocations, Caller::without_groups(environment.user)).await {
            Ok(()) => tracing::info!("reloaded {}", path.display()),
            Err(error) => {
                tracing::error!("cannot reload {}: {error}", path.display());
                refused = Some(version);
            }
        }
    }
}
