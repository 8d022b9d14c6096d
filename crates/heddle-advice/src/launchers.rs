//! Applications that may be waiting for another that they have submitted.
//!
//! YARN records no such tie. A launcher's child is therefore taken to be a later application of the
//! same user that waits.

use std::collections::BTreeMap;

use heddle_manager::{Manager, Standing};
use heddle_model::{AppId, AppInfo, UserName};

#[derive(Clone, Copy)]
pub(crate) struct Launcher {
    pub child: AppId,
    /// Whether its name or type says that it is one. Otherwise it only runs nothing but its AM.
    pub is_known: bool,
}

/// Oozie and WebHCat name their launchers so.
fn is_known(app: &AppInfo) -> bool {
    app.app_type == "Oozie Launcher"
        || app.name.starts_with("oozie:launcher")
        || app.name == "TempletonControllerJob"
}

/// `standings` are in the order of their ids. No two launchers have the same child.
pub(crate) fn among(standings: &[Standing]) -> BTreeMap<AppId, Launcher> {
    let (mut launchers, mut children) = (BTreeMap::new(), BTreeMap::<&UserName, Vec<AppId>>::new());
    for waiting in standings.iter().filter(|app| app.request.is_some()) {
        children.entry(&waiting.info.user).or_default().push(waiting.info.id);
    }
    let content = || standings.iter().rev().filter(|app| app.request.is_none());
    let known = content().filter(|app| is_known(&app.info));
    let idle = content().filter(|app| app.is_idle && !app.info.unmanaged && !is_known(&app.info));
    for Standing { info, .. } in known.chain(idle) {
        let child =
            children.get_mut(&info.user).and_then(|own| own.pop_if(|child| *child > info.id));
        launchers
            .extend(child.map(|child| (info.id, Launcher { child, is_known: is_known(info) })));
    }
    launchers
}

pub(crate) fn child_of(manager: &Manager, app: AppId) -> Option<AppId> {
    Some(among(&manager.standings()).get(&app)?.child)
}
