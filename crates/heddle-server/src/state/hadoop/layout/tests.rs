use heddle_manager::Manager;
use heddle_model::settings::ManagerSettings;
use heddle_model::*;
use heddle_store::{Contents, Node, Operation, Tree, Write};
use heddle_wire::Message;
use heddle_wire::convert::HadoopApp;
use heddle_wire::proto::*;

use super::super::paths;
use super::Layout;
use crate::stored::{Entry, Stored};

const UNKNOWN_FIELD: &[u8] = b"\xfa\x07\x03new";

fn layout(split: usize) -> Layout {
    let (root, own_root) = ("/rm".to_owned(), "/own".to_owned());
    Layout {
        root,
        own_root,
        minor_version: 5,
        splits: [split; 2],
        epochs: [0, 0],
        has_client_keys: true,
    }
}

fn yarn() -> Caller {
    Caller::without_groups("yarn")
}

fn writes(manager: &mut Manager) -> Vec<Write> {
    manager.run();
    let entries =
        [Entry::Format].into_iter().chain(manager.take_changes().into_iter().map(Entry::Manager));
    entries.map(|entry| entry.encode(&ResourceTypes::default())).collect()
}

/// The writes of a manager with four applications: a killed one, an unmanaged one, and two whose AMs wait.
fn history() -> (Vec<Write>, Vec<AppId>) {
    let mut manager =
        Manager::recover(ManagerSettings::default(), Records::default(), Timestamp(1000)).unwrap();
    let asks = vec![Ask::anywhere(RequestKey::default(), Resources::new(1024, 1), 1)];
    let managed = Master::Managed { asks, launch: LaunchContext::default() };
    let ids = [managed.clone(), Master::Unmanaged, managed.clone(), managed].map(|master| {
        let submission = Submission {
            unknown_fields: UNKNOWN_FIELD.into(),
            ..Submission::new(manager.new_app().0, master)
        };
        let id = submission.id;
        manager.submit(submission, &yarn()).unwrap();
        id
    });
    let mut all = writes(&mut manager);
    manager.kill(ids[0], &yarn(), "enough").unwrap();
    all.extend(writes(&mut manager));
    (all, ids.into())
}

fn contents(writes: &[Write]) -> Contents {
    let mut contents = Contents::new();
    for (key, value) in writes.iter().cloned() {
        match value {
            Some(value) => contents.insert(key, value),
            None => contents.remove(&key),
        };
    }
    contents
}

fn records(layout: &Layout, tree: &Tree) -> Stored {
    Stored::decode(&layout.read(tree).unwrap(), &ResourceTypes::default()).unwrap()
}

fn tree_of(layout: &Layout, writes: &[Write]) -> Tree {
    let mut tree = Tree::default();
    layout.write(&mut tree, writes).unwrap();
    tree
}

/// What Hadoop's manager does to a node.
fn overwrite(tree: &mut Tree, path: &str, data: Vec<u8>) {
    tree.begin_group();
    tree.put("/rm", &format!("/rm/{path}"), data);
}

fn hadoop_leads(tree: &mut Tree, next_epoch: i64) {
    overwrite(tree, paths::EPOCH, EpochProto { epoch: Some(next_epoch) }.encode_to_vec());
}

#[test]
fn all_that_is_written_is_read_back_under_any_split() {
    let (writes, ids) = history();
    let expected = Stored::decode(&contents(&writes), &ResourceTypes::default()).unwrap().records;
    for split in paths::SPLITS {
        let tree = tree_of(&layout(split), &writes);
        let read = records(&layout(0), &tree);
        assert_eq!(
            (&read.records.apps, read.records.last_term, read.is_foreign),
            (&expected.apps, expected.last_term, false)
        );
        assert_eq!(Vec::from_iter(read.records.submissions.into_keys()), ids[1..]);
        let stored = tree.get(&format!("/rm/{}", paths::app(ids[2], split))).unwrap();
        assert!(stored.data.windows(UNKNOWN_FIELD.len()).any(|bytes| bytes == UNKNOWN_FIELD));
    }
}

#[test]
fn hadoops_records_alone_say_which_applications_go_on() {
    let ((writes, ids), layout) = (history(), layout(0));
    let mut tree = tree_of(&layout, &writes);
    let attempts = |id| tree.below(&format!("/rm/{}", paths::app(id, 0))).count();
    // Hadoop would wait for the AM of any attempt that it finds.
    assert_eq!(Vec::from_iter(ids.iter().copied().map(attempts)), [1, 1, 0, 0]);
    tree.remove("/own");
    let read = records(&layout, &tree);
    assert!(read.is_foreign && read.client_keys.contains_key(&ids[1]));
    let manager = Manager::recover(ManagerSettings::default(), read.records, Timestamp(5)).unwrap();
    let states = ids.iter().map(|id| manager.app_report(*id, &yarn()).unwrap().state);
    assert_eq!(
        Vec::from_iter(states),
        [AppState::Killed, AppState::Accepted, AppState::Accepted, AppState::Accepted]
    );
    assert_eq!(manager.term(), Term { epoch: 1, cluster_timestamp: 1001 });
}

#[test]
fn what_hadoops_manager_has_done_since_counts() {
    let ((writes, ids), layout) = (history(), layout(0));
    let mut tree = tree_of(&layout, &writes);
    hadoop_leads(&mut tree, 7);
    tree.remove(&format!("/rm/{}", paths::app(ids[0], 0)));
    let mut fail = |id: AppId, number, exit| {
        let (attempt, state) =
            (AttemptId { app: id, number }, RmAppAttemptStateProto::RmattemptFailed);
        let failed = ApplicationAttemptStateDataProto {
            attempt_id: Some(attempt.into()),
            app_attempt_state: Some(state.into()),
            app_attempt_tokens: Some(HadoopApp::secrets(None)),
            am_container_exit_status: Some(exit),
            finish_time: Some(2000),
            ..Default::default()
        };
        overwrite(&mut tree, &format!("{}/{attempt}", paths::app(id, 0)), failed.encode_to_vec());
    };
    for (id, exits) in [(ids[2], [1, ExitStatus::PREEMPTED.0]), (ids[3], [1, 1])] {
        (1..).zip(exits).for_each(|(number, exit)| fail(id, number, exit));
    }
    let manager = Manager::recover(
        ManagerSettings::default(),
        records(&layout, &tree).records,
        Timestamp(3000),
    )
    .unwrap();
    let report = |id| manager.app_report(id, &yarn());
    assert!(report(ids[0]).is_err());
    assert_eq!(report(ids[2]).unwrap().attempt.map(|attempt| attempt.number), Some(3));
    assert_eq!((report(ids[3]).unwrap().state, manager.term().epoch), (AppState::Failed, 7));
    assert_eq!(layout.leftovers(&tree), [format!("/own/app:{}", ids[0])]);
}

#[test]
fn the_first_format_is_whole_wherever_its_migration_is_cut_short() {
    let ((writes, ids), layout) = (history(), layout(0));
    let mut old = contents(&writes);
    old.insert("format".to_owned(), b"1".into());
    let expected = Stored::decode(&old, &ResourceTypes::default()).unwrap().records.apps;
    // Hadoop's manager had run the cluster before, and its tree has an application that is long gone.
    let (mut tree, gone) = (Tree::default(), AppId { cluster: 1, number: 1 });
    overwrite(&mut tree, &paths::app(gone, 0), Vec::new());
    hadoop_leads(&mut tree, 40);
    tree.begin_group();
    old.into_iter().for_each(|(key, value)| tree.put("/own", &layout.own(&key), value));
    tree.take_changes();

    let mut stored = tree.clone();
    layout.migrate(&mut tree).unwrap();
    for (group, written) in tree.take_changes().into_iter().zip(1000..) {
        for operation in group {
            let path = operation.path().to_owned();
            match operation {
                Operation::Create(_, data) | Operation::Set(_, data) => {
                    stored.note(path, Some(Node { data, written }))
                }
                Operation::Delete(_) => stored.note(path, None),
            }
        }
        let read = records(&layout, &stored).records;
        assert_eq!(
            (&read.apps, read.submissions.len(), read.last_term.unwrap().epoch),
            (&expected, ids.len() - 1, 39)
        );
    }
    assert!(!layout.is_first_format(&stored));
    assert_eq!(layout.leftovers(&stored).len(), ids.len() - 1);
}

#[test]
fn a_record_that_cannot_be_read_and_another_major_version_are_named() {
    let ((writes, ids), layout) = (history(), layout(0));
    let version = VersionProto { major_version: Some(2), minor_version: Some(0) }.encode_to_vec();
    for (path, data, words) in [
        (paths::VERSION.to_owned(), version, "has version 2.0"),
        (paths::app(ids[1], 0), vec![0xff], "/rm/RMAppRoot/application_1000_0002"),
        (paths::EPOCH.to_owned(), vec![0xff], "/rm/EpochNode"),
        (format!("{}3", paths::DELEGATION_KEY), vec![3], "DelegationKey_3"),
    ] {
        let mut tree = tree_of(&layout, &writes);
        overwrite(&mut tree, &path, data);
        let why = layout.read(&tree).unwrap_err().to_string();
        assert!(why.contains(words), "{why}");
    }
}
