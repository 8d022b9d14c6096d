//! A manager on its thread and its store, with no ports, for tests.

use heddle_manager::Manager;
use heddle_model::settings::ManagerSettings;
use heddle_model::{Records, Timestamp};
use heddle_store::Embedded;
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Core;
use crate::state::{DataDir, Mark, Serial, Store};
use crate::write_queue::{WriteQueue, Writer};

pub(crate) struct TestCore {
    pub core: Core,
    _stop: DropGuard,
    _dir: TempDir,
}

impl TestCore {
    pub async fn start(settings: ManagerSettings) -> TestCore {
        let (dir, stop) = (tempfile::tempdir().unwrap(), CancellationToken::new());
        let store = Store::Embedded(Embedded::open(dir.path().join("store")).await.unwrap());
        let manager = Manager::recover(settings, Records::default(), Timestamp(1)).unwrap();
        let mark = Mark::open(&DataDir::new(dir.path())).unwrap();
        let serial = Serial::resume(None, manager.term());
        let (queue, _) = WriteQueue::start(Writer::new(store, Default::default(), serial, mark));
        let effects = mpsc::unbounded_channel().0;
        let core = Core::spawn(manager, effects, Default::default(), queue, stop.clone()).unwrap();
        TestCore { core, _stop: stop.drop_guard(), _dir: dir }
    }
}
