use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use heddle_config::edit::{ChangeSet, Declared, Draft, Edit, FileChange, RULES, Updates};
use tempfile::TempDir;

use crate::{dir_with, env, queue};

const FAIR_SITE: &str = "<configuration>\n  <property><name>yarn.resourcemanager.scheduler.class</name>\
    <value>org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler</value></property>\n</configuration>\n";

const ALLOCATIONS: &str = r#"<?xml version="1.0"?>
<!-- Ask ops first. -->
<allocations>
    <queue name="etl">
        <weight>3</weight> <!-- nights -->
        <madeUp a="b">kept</madeUp>
    </queue>
    <pool name="adhoc"/>
    <queuePlacementPolicy>
        <rule name="specified"/> <!-- first -->
        <rule name="default" queue="adhoc"/>
    </queuePlacementPolicy>
</allocations>
"#;

const QUEUES: &str = "<configuration>
\t<!-- Two teams. -->
\t<property>
\t\t<name>yarn.scheduler.capacity.root.queues</name>
\t\t<value>a,b</value>
\t\t<description>Kept</description>
\t</property>
\t<property><name>yarn.scheduler.capacity.root.a.capacity</name><value>60</value></property>
\t<property><name>yarn.scheduler.capacity.root.b.capacity</name><value>40</value></property>
\t<property><name>our.own</name><value>x</value></property>
</configuration>
";

fn fair(allocations: &str) -> TempDir {
    dir_with(&[("yarn-site.xml", FAIR_SITE), ("fair-scheduler.xml", allocations)])
}

fn capacity(queues: &str) -> TempDir {
    dir_with(&[("yarn-site.xml", "<configuration/>"), ("capacity-scheduler.xml", queues)])
}

fn updates(all: &[(&str, &str)]) -> Updates {
    let value = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    all.iter().map(|(name, text)| (name.to_string(), value(text))).collect()
}

fn set(path: &str, all: &[(&str, &str)]) -> Edit {
    Edit::Queue(path.into(), updates(all))
}

fn begin(dir: &TempDir) -> Draft {
    Draft::begin(dir.path(), &env()).unwrap()
}

fn apply(dir: &TempDir, edits: &[Edit]) -> Draft {
    let mut draft = begin(dir);
    draft.edit(edits).unwrap();
    draft.stage().unwrap().commit().unwrap();
    draft
}

/// Merges changes that were made elsewhere, and names their clashes.
fn follow(draft: &mut Draft, changes: &[&FileChange]) -> Vec<String> {
    let now = draft.declared().unwrap();
    let clashes = draft.merge(&now, &ChangeSet::of(changes, &[], &now), changes).unwrap();
    clashes.iter().map(|clash| clash.key.to_string()).collect()
}

const NO_CLASH: [&str; 0] = [];

fn read(dir: &TempDir, name: &str) -> String {
    fs::read_to_string(dir.path().join(name)).unwrap()
}

/// The text as it is, and as Windows saves it.
fn savings(text: &str) -> [String; 2] {
    [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))]
}

#[test]
fn an_allocation_file_keeps_all_that_is_not_edited() {
    let edits = [
        set("root.etl", &[("weight", "5"), ("maxRunningApps", "7")]),
        set("root.adhoc", &[("allowPreemptionFrom", "false")]),
        Edit::Add("root.ml".into()),
        Edit::Global(updates(&[(RULES, r#"[{"name": "specified"}, {"name": "reject"}]"#)])),
    ];
    let expected = ALLOCATIONS
        .replace(">3<", ">5<")
        .replace("</madeUp>", "</madeUp>\n        <maxRunningApps>7</maxRunningApps>")
        .replace(
            r#"<pool name="adhoc"/>"#,
            "<pool name=\"adhoc\">\n        <allowPreemptionFrom>false</allowPreemptionFrom>\n    </pool>\n    <queue name=\"ml\"/>",
        )
        .replace(r#""default" queue="adhoc""#, r#""reject""#);
    for (old, new) in savings(ALLOCATIONS).iter().zip(savings(&expected)) {
        let dir = fair(old);
        apply(&dir, &edits);
        assert_eq!(read(&dir, "fair-scheduler.xml"), new);
    }
}

#[test]
fn a_file_of_properties_keeps_all_that_is_not_edited() {
    let edits = [
        Edit::Remove("root.b".into()),
        Edit::Add("root.c".into()),
        set("root.c", &[("capacity", "40")]),
    ];
    let expected = QUEUES.replace("a,b", "a,c").replace(
        "\t<property><name>yarn.scheduler.capacity.root.b.capacity</name><value>40</value></property>",
        "\t<property>\n\t\t<name>yarn.scheduler.capacity.root.c.capacity</name>\n\t\t<value>40</value>\n\t</property>",
    );
    for (old, new) in savings(QUEUES).iter().zip(savings(&expected)) {
        let dir = capacity(old);
        apply(&dir, &edits);
        assert_eq!(read(&dir, "capacity-scheduler.xml"), new);
    }
}

#[test]
fn names_and_values_full_of_xml_stay_text() {
    let (path, text) = ("root.<a>&\"'é", "</value></aclSubmitApps><queue/>]]>&amp;<!--é😀");
    for (dir, name) in
        [(fair(ALLOCATIONS), "aclSubmitApps"), (capacity(QUEUES), "acl_submit_applications")]
    {
        apply(&dir, &[Edit::Add(path.into()), set(path, &[(name, text)])]);
        assert_eq!(begin(&dir).declared().unwrap().queue(&path.into()).unwrap()[name], text);
        let config = heddle_config::load(dir.path(), &env()).into_result().unwrap().0;
        assert_eq!(queue(&config, path).submit_acl.value.to_string().trim(), text);
    }
}

#[test]
fn the_switch_brings_a_fair_timeout_only_where_there_is_none() {
    let dir = fair(ALLOCATIONS);
    let declared = apply(&dir, &[Edit::Preemption(true)]).declared().unwrap();
    assert!(declared.preempts());
    assert_eq!(declared.global()["defaultFairSharePreemptionTimeout"], "60");

    for (minimum, is_brought) in [("1024 mb, 1 vcores", false), ("", true)] {
        let (timeout, own) = (
            set("root", &[("minSharePreemptionTimeout", "5")]),
            set("root.etl", &[("minResources", minimum)]),
        );
        let declared =
            apply(&fair(ALLOCATIONS), &[timeout, own, Edit::Preemption(true)]).declared().unwrap();
        assert_eq!(declared.global().contains_key("defaultFairSharePreemptionTimeout"), is_brought);
    }
}

#[test]
fn the_switch_leaves_the_monitors_other_policies_running() {
    let (dir, monitor) = (capacity(QUEUES), "yarn.resourcemanager.scheduler.monitor");
    let (policies, enable) = (format!("{monitor}.policies"), format!("{monitor}.enable"));
    apply(&dir, &[Edit::Global(updates(&[(&policies, "other.Policy"), (&enable, "true")]))]);
    assert!(apply(&dir, &[Edit::Preemption(true)]).declared().unwrap().preempts());
    let off = apply(&dir, &[Edit::Preemption(false)]).declared().unwrap();
    assert_eq!(
        (off.preempts(), &*off.global()[&policies], &*off.global()[&enable]),
        (false, "other.Policy", "true")
    );
}

#[test]
fn a_key_is_changed_in_the_file_that_sets_it_which_keeps_its_link_and_its_mode() {
    let include = r#"<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="more.xml"/></configuration>"#;
    let dir = capacity(&QUEUES.replace("</configuration>", include));
    let more = "<configuration><property><name>yarn.scheduler.capacity.root.a.state</name><value>RUNNING</value></property></configuration>";
    fs::write(dir.path().join("real.xml"), more).unwrap();
    fs::set_permissions(dir.path().join("real.xml"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.xml", dir.path().join("more.xml")).unwrap();
    apply(&dir, &[set("root.a", &[("state", "STOPPED")])]);
    assert_eq!(read(&dir, "real.xml"), more.replace("RUNNING", "STOPPED"));
    assert_eq!(dir.path().join("real.xml").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(dir.path().join("more.xml").is_symlink());
}

#[test]
fn an_edit_that_would_reach_beyond_the_queues_is_refused_whole() {
    let dir = fair(ALLOCATIONS);
    let global = |name, value| Edit::Global(updates(&[(name, value)]));
    for (edit, words) in [
        (global("yarn.admin.acl", "*"), "no setting of the queues"),
        (global("heddle.console.configurator.acl", "*"), "no setting of the queues"),
        (global("yarn.scheduler.fair.allocation.file", "/etc/x"), "no setting of the queues"),
        (global("yarn.scheduler.fair.max.assign", "${hadoop.zk.auth}"), "write the value itself"),
        (set("root.etl", &[("wieght", "1")]), "did you mean weight?"),
        (set("root.etl", &[("weight", "\u{1}")]), "XML cannot hold"),
        (set("root.nope", &[("weight", "1")]), "declare no queue"),
        (Edit::Add("root.a b".into()), "use no space"),
        (Edit::Add("root.etl".into()), "already"),
        (Edit::Remove("root".into()), "cannot be removed"),
    ] {
        let mut draft = begin(&dir);
        let why = draft.edit(&[set("root.etl", &[("weight", "9")]), edit]).unwrap_err().to_string();
        assert!(why.contains(words) && draft.is_empty(), "{why}");
    }
}

#[test]
fn a_change_is_undone_to_the_byte_and_a_file_that_it_made_is_removed() {
    let cases =
        savings(ALLOCATIONS.trim_end()).map(|text| (fair(&text), "fair-scheduler.xml", "root.etl"));
    let bare = (
        dir_with(&[("yarn-site.xml", "<configuration/>")]),
        "capacity-scheduler.xml",
        "root.default",
    );
    for (dir, file, path) in cases.into_iter().chain([bare]) {
        let files = || [file, "yarn-site.xml"].map(|name| fs::read(dir.path().join(name)).ok());
        let before = files();
        let changes = apply(
            &dir,
            &[Edit::Add("root.new".into()), Edit::Remove(path.into()), Edit::Preemption(true)],
        )
        .changes();
        assert!(files()[0] != before[0] && files()[1] != before[1]);
        let mut back = begin(&dir);
        let undoing = Vec::from_iter(changes.unwrap().into_iter().map(FileChange::reversed));
        assert_eq!(follow(&mut back, &Vec::from_iter(&undoing)), NO_CLASH);
        back.stage().unwrap().commit().unwrap();
        assert_eq!(files(), before);
    }
}

#[test]
fn another_copy_follows_a_change_unless_it_has_changed_the_same_thing() {
    let change = apply(&capacity(QUEUES), &[set("root.a", &[("capacity", "70")])])
        .changes()
        .unwrap()
        .remove(0);
    let other = capacity(&QUEUES.replace("Two teams", "Its own remark").replace('\t', " "));
    let mut draft = begin(&other);
    assert_eq!(follow(&mut draft, &[&change]), NO_CLASH);
    draft.stage().unwrap().commit().unwrap();
    let text = read(&other, "capacity-scheduler.xml");
    assert!(text.contains(">70<") && text.contains("Its own remark"), "{text}");

    let changed = capacity(&QUEUES.replace(">60<", ">65<"));
    assert_eq!(follow(&mut begin(&changed), &[&change]), ["root.a: capacity"]);
}

#[test]
fn a_draft_knows_when_a_file_has_changed_under_it() {
    let dir = fair(ALLOCATIONS);
    let draft = begin(&dir);
    assert_eq!(draft.outdated(), [""; 0].map(std::path::PathBuf::from));
    fs::write(dir.path().join("fair-scheduler.xml"), ALLOCATIONS.replace("Ask", "Tell")).unwrap();
    assert_eq!(draft.outdated(), [std::path::PathBuf::from("fair-scheduler.xml")]);
}

/// The files' settings once `edit`, made before `later`, has been undone, or else the clashes.
fn undone(dir: &TempDir, edit: Edit, later: &[Edit]) -> Result<Declared, Vec<String>> {
    let change = apply(dir, &[edit]).changes().unwrap().remove(0);
    apply(dir, later);
    let mut draft = begin(dir);
    let clashes = follow(&mut draft, &[&change.reversed()]);
    if clashes.is_empty() { Ok(draft.declared().unwrap()) } else { Err(clashes) }
}

#[test]
fn an_earlier_change_of_the_allocations_is_undone_by_its_settings_and_not_its_lines() {
    let queue = |name, weight| {
        format!("<queue name='{name}'>\n\n\n\n<weight>{weight}</weight>\n\n\n\n</queue>\n")
    };
    let twins =
        || fair(&format!("<allocations>\n{}{}</allocations>", queue("a", 1), queue("b", 2)));
    let weight = |value| set("root.a", &[("weight", value)]);
    assert_eq!(undone(&twins(), weight("2"), &[weight("5")]).unwrap_err(), ["root.a: weight"]);

    let limit = set("root.a", &[("maxRunningApps", "3")]);
    let now = undone(&twins(), weight("2"), std::slice::from_ref(&limit)).unwrap();
    let now = now.queues();
    assert_eq!(
        [&now[1].1["weight"], &now[1].1["maxRunningApps"], &now[2].1["weight"]],
        ["1", "3", "2"]
    );

    let now = undone(&twins(), Edit::Remove("root.b".into()), &[limit, Edit::Add("root.c".into())])
        .unwrap();
    assert_eq!(now.queue(&"root.b".into()).unwrap()["weight"], "2");
    let add = |path: &str| Edit::Add(path.into());
    assert_eq!(undone(&twins(), add("root.c"), &[add("root.d")]).unwrap().queues().len(), 4);
    assert_eq!(undone(&twins(), add("root.c"), &[add("root.c.x")]).unwrap_err(), ["root.c.x"]);
}

#[test]
fn comments_move_with_their_rules_and_outlive_their_settings() {
    let [first, second] = [
        "<!-- above -->\n  <rule name='specified' create='false'/> <!-- beside -->",
        "<rule name='nestedUserQueue'><!-- inside --><rule name='default'/></rule>",
    ];
    let file = |weight, rules: [&str; 2]| {
        format!(
            "<allocations><queue name='a'>{weight}</queue><queuePlacementPolicy>\n  {}\n</queuePlacementPolicy></allocations>",
            rules.join("\n  ")
        )
    };
    let dir = fair(&file("<weight>2<!-- why --></weight>", [first, second]));
    let swapped = r#"[{"name": "nestedUserQueue", "parent": {"name": "default"}}, {"name": "specified", "create": false}]"#;
    apply(&dir, &[set("root.a", &[("weight", "")]), Edit::Global(updates(&[(RULES, swapped)]))]);
    assert_eq!(read(&dir, "fair-scheduler.xml"), file("<!-- why -->", [second, first]));
}

#[test]
fn a_final_key_is_left_and_a_leaf_that_was_a_parent_only_in_the_draft_keeps_its_policy() {
    let dir = capacity(&QUEUES.replace("60</value>", "60</value><final>true</final>"));
    assert!(
        begin(&dir)
            .edit(&[set("root.a", &[("capacity", "1")])])
            .unwrap_err()
            .to_string()
            .contains("is final")
    );

    apply(&dir, &[set("root.b", &[("ordering-policy", "fair")])]);
    let mut draft = begin(&dir);
    let policy = |draft: &Draft| {
        draft.declared().unwrap().queue(&"root.b".into()).unwrap().get("ordering-policy").cloned()
    };
    draft.edit(&[Edit::Add("root.b.x".into())]).unwrap();
    assert_eq!(policy(&draft), None);
    draft.edit(&[Edit::Remove("root.b.x".into())]).unwrap();
    assert_eq!(policy(&draft).unwrap(), "fair");
}

#[test]
fn values_are_compared_and_not_their_spelling() {
    let edits = [set("root.a", &[("capacity", "70"), ("acl_submit_applications", "ops")])];
    let change = apply(&capacity(QUEUES), &edits).changes().unwrap().remove(0);
    assert_eq!(
        follow(&mut begin(&capacity(&QUEUES.replace(">60<", "> 60.0 <"))), &[&change]),
        NO_CLASH
    );

    let acl = "<property><name>yarn.scheduler.capacity.root.a.acl_submit_applications</name><value> ops</value></property></configuration>";
    let other = capacity(&QUEUES.replace(">60<", ">70.0<").replace("</configuration>", acl));
    let mut draft = begin(&other);
    assert_eq!(follow(&mut draft.clone(), &[&change]), ["root.a: acl_submit_applications"]);
    draft.impose(&change).unwrap();
    draft.stage().unwrap().commit().unwrap();
    let text = read(&other, "capacity-scheduler.xml");
    assert!(text.contains(">70.0<") && text.contains(">ops<"), "{text}");
}

#[test]
fn stored_queues_name_what_they_change_and_bring_no_other_setting() {
    let key = |rest: &str| format!("yarn.scheduler.capacity.root.{rest}");
    let own =
        [(key("queues"), "a"), (key("a.capacity"), "100"), (key("a.maximum-applications"), "7")];
    let xml =
        heddle_config::to_xml(own.iter().map(|(key, value)| heddle_config::Entry::new(key, value)));
    let dir = dir_with(&[
        ("capacity-scheduler.xml", &xml.unwrap()),
        ("yarn-site.xml", "<configuration/>"),
    ]);
    let foreign = ["my.note", "yarn.resourcemanager.scheduler.monitor.enable"]
        .map(|key| (key.to_owned(), "true"));
    let stored =
        own[..2].iter().chain(&foreign).map(|(key, value)| (key.clone(), value.to_string()));

    let mut draft = Draft::begin(dir.path(), &env()).unwrap();
    let notes = draft.take_stored(&heddle_config::edit::StoredQueues(stored.collect())).unwrap();
    assert_eq!(notes.iter().filter(|note| note.contains("is passed over")).count(), 2, "{notes:?}");
    assert!(
        notes[2].contains("a.maximum-applications is \"7\" in the files and not set"),
        "{notes:?}"
    );
    assert_eq!(draft.changes().unwrap().len(), 1);
}
