//! `heddle check`, which needs no cluster.

mod helps;
mod how_to;
mod probes;
mod security;

use std::fs;
use std::path::Path;

use heddle_interop::write_site;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{heddle, text, write_queues};

const FAIR: (&str, &str) = (
    "yarn.resourcemanager.scheduler.class",
    "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler",
);
const TWO: [(&str, &str); 3] =
    [("root.queues", "a,b"), ("root.a.capacity", "60"), ("root.b.capacity", "40")];

fn conf(site: &[(&str, &str)], queues: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    write_site(&dir.path().join("yarn-site.xml"), site).unwrap();
    write_queues(dir.path(), queues);
    dir
}

/// The exit code and the output.
fn check(dir: &Path, args: &[&str]) -> (i32, String) {
    let output = heddle(dir).args(["check", "."]).args(args).output().unwrap();
    assert_eq!(text(&output.stderr), "");
    (output.status.code().unwrap(), text(&output.stdout))
}

fn report(dir: &Path, args: &[&str]) -> Value {
    serde_json::from_str(&check(dir, &[args, &["--json"]].concat()).1).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn queue<'a>(report: &'a Value, path: &str) -> &'a Value {
    items(&report["queues"]).iter().find(|queue| queue["path"] == path).unwrap()
}

/// Where an application lands if it names no queue, and then if it names each leaf.
fn landings(dir: &Path, user: &str, groups: &str) -> Vec<Value> {
    let report = report(dir, &["--user", user, "--groups", groups]);
    items(&report["user"]["submissions"]).iter().map(|landing| landing["queue"].clone()).collect()
}

#[test]
fn the_exit_code_follows_the_worst_finding() {
    let codes = |dir: TempDir| [&[][..], &["--strict"]].map(|args| check(dir.path(), args).0);
    assert_eq!(codes(conf(&[], &TWO)), [0, 0]);
    assert_eq!(codes(conf(&[("yarn.acl.enabled", "true")], &TWO)), [0, 1]);
    assert_eq!(codes(conf(&[("yarn.authorization-provider", "x.Ranger")], &TWO)), [0, 1]);
    assert_eq!(codes(conf(&[], &TWO[..2])), [1, 1]);
    assert_eq!(codes(TempDir::new().unwrap()), [1, 1]);
}

#[test]
fn a_standby_pair_is_checked_from_any_machine() {
    let site = [
        ("yarn.resourcemanager.ha.enabled", "true"),
        ("yarn.resourcemanager.ha.rm-ids", "rm1,rm2"),
        ("yarn.resourcemanager.hostname.rm1", "one.invalid"),
        ("yarn.resourcemanager.hostname.rm2", "two.invalid"),
        ("yarn.resourcemanager.cluster-id", "c"),
        ("hadoop.zk.address", "zk.invalid:2181"),
    ];
    let (code, output) = check(conf(&site, &TWO).path(), &[]);
    assert!(code == 0 && !output.contains("is ignored"), "{output}");
}

#[test]
fn a_finding_has_its_file_line_text_and_fix() {
    let dir = conf(&[], &[&TWO[..], &[("a.state", "STOPPED")]].concat());
    let found = &report(dir.path(), &[])["diagnostics"][0];
    let source = fs::read_to_string(dir.path().join(found["file"].as_str().unwrap())).unwrap();
    let line = source.lines().nth(found["line"].as_u64().unwrap() as usize - 1).unwrap();
    assert!(line.contains("capacity.a.state"), "{found}");
    assert_eq!(found["severity"], "warning");
    assert_eq!(found["help"], "did you mean yarn.scheduler.capacity.root.a.state?");
    let (_, output) = check(dir.path(), &[]);
    assert!(output.contains(line) && output.ends_with("no errors, 1 warning\n"), "{output}");
}

#[test]
fn shares_are_of_the_whole_cluster() {
    let more = [
        ("root.a.queues", "x,y"),
        ("root.a.maximum-capacity", "80"),
        ("root.a.x.capacity", "25"),
        ("root.a.x.maximum-capacity", "50"),
        ("root.a.x.user-limit-factor", "2"),
        ("root.a.y.capacity", "75"),
    ];
    let dir = conf(&[], &[&TWO[..], &more].concat());
    let found = report(dir.path(), &[]);
    let x = queue(&found, "root.a.x");
    let percents = ["guarantee", "maximum", "one_user"].map(|key| x[key]["percent"].as_f64());
    assert_eq!(percents, [15.0, 40.0, 30.0].map(Some));
    assert_eq!((&x["leaf"], &x["max_apps"]), (&json!(true), &json!(1500)));
    let sized = report(dir.path(), &["--memory", "100000", "--vcores", "100"]);
    assert_eq!(queue(&sized, "root.a.x")["guarantee"]["amount"]["memory"], 15000);
}

#[test]
fn queues_in_amounts_are_shown_in_amounts_and_take_applications() {
    let amounts = [
        ("root.a.capacity", "[memory=4096,vcores=4]"),
        ("root.b.capacity", "[memory=1Gi,vcores=1]"),
    ];
    let dir = conf(&[], &[&TWO[..1], &amounts].concat());
    let guarantee = json!({"percent": null, "amount": {"memory": 4096, "vcores": 4}});
    assert_eq!(queue(&report(dir.path(), &[]), "root.a")["guarantee"], guarantee);
    assert_eq!(landings(dir.path(), "ana", ""), [json!(null), json!("root.a"), json!("root.b")]);
}

#[test]
fn a_mapping_beats_the_users_choice_only_with_the_override_on() {
    for (overrides, lands, why) in
        [("false", "root.b", "do not override"), ("true", "root.a", "g:dev:a at")]
    {
        let rules = [("queue-mappings", "g:dev:a"), ("queue-mappings-override.enable", overrides)];
        let groups = [("hadoop.user.group.static.mapping.overrides", "ana=dev")];
        let found = report(conf(&groups, &[&TWO[..], &rules].concat()).path(), &["--user", "ana"]);
        let [unnamed, _, to_b] = items(&found["user"]["submissions"]) else { panic!("{found}") };
        assert_eq!((&unnamed["queue"], &to_b["queue"]), (&json!("root.a"), &json!(lands)));
        assert!(to_b["why"].as_str().unwrap().contains(why), "{to_b}");
    }
}

#[test]
fn an_allocation_file_of_another_machine_is_found_by_its_name() {
    let dir = conf(&[FAIR, ("yarn.scheduler.fair.allocation.file", "/nowhere/pools.xml")], &TWO);
    assert_eq!(check(dir.path(), &[]).0, 1);
    let pools = "<allocations><queue name='a'><weight>3</weight><maxResources>2048 mb, 2 vcores\
                 </maxResources><maxAMShare>-1</maxAMShare></queue><queue name='b'/></allocations>";
    fs::write(dir.path().join("pools.xml"), pools).unwrap();
    let (code, output) = check(dir.path(), &["--strict"]);
    assert!(code == 0 && output.contains("/nowhere/pools.xml is not on this machine"), "{output}");
    let found = report(dir.path(), &[]);
    let a = queue(&found, "root.a");
    assert_eq!(
        (&a["guarantee"]["percent"], &a["maximum"]["amount"]["memory"]),
        (&json!(75.0), &json!(2048))
    );
    assert_eq!(landings(dir.path(), "ana", "")[0], "root.ana");
}

#[test]
fn a_change_is_shown_and_judged_as_a_refresh_would() {
    let old = conf(&[], &TWO);
    let against = ["--against", old.path().to_str().unwrap()];
    assert!(check(old.path(), &against).1.contains("Nothing changes."));

    let only_a = [("root.queues", "a"), ("root.a.capacity", "100")];
    let (code, output) = check(conf(&[], &only_a).path(), &against);
    assert!(code == 1 && output.contains("root.b must be stopped to be removed"), "{output}");

    let new = conf(&[], &[&only_a[..], &[("root.b.state", "STOPPED")]].concat());
    let found = report(new.path(), &against);
    assert_eq!(
        (&found["diagnostics"], &found["against"]["refresh_refused"]),
        (&json!([]), &json!(false))
    );
    for change in [
        json!({"queue": "root.a", "what": "guarantee", "old": "60%", "new": "100%"}),
        json!({"queue": "root.b", "what": "queue", "old": "leaf", "new": null}),
    ] {
        assert!(items(&found["against"]["changes"]).contains(&change), "{found}");
    }
    assert_eq!(check(old.path(), &["--against", "nowhere"]).0, 1);
}

#[test]
fn a_key_cannot_command_the_terminal() {
    let dir = conf(&[], &[&TWO[..], &[("root.x\u{9b}2J.capacity", "1")]].concat());
    let (_, output) = check(dir.path(), &[]);
    assert!(output.contains("1 warning") && !output.contains('\u{9b}'), "{output:?}");
}

#[test]
#[ignore = "needs the folder that HEDDLE_SAMPLES names"]
fn with_samples_a_public_queue_is_said_to_refuse_everything_exactly_if_the_scheduler_would() {
    let samples = std::env::var_os("HEDDLE_SAMPLES").expect("HEDDLE_SAMPLES is not set");
    let entries = Path::new(&samples).join("configs/public").read_dir().unwrap();
    let mut refusing = 0;
    for dir in entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
        let found = report(&dir, &["--user", "ana", "--groups", "", "--against", "."]);
        assert_eq!(found["against"]["changes"], json!([]), "{dir:?}");
        for queue in items(&found["queues"]).iter().filter(|queue| queue["state"] == "RUNNING") {
            let warning = format!("{} refuses every", queue["path"].as_str().unwrap());
            let is_said = found["diagnostics"].to_string().contains(&warning);
            assert_eq!(is_said, queue["max_apps"] == 0, "{dir:?}: {queue}");
            if is_said {
                refusing += 1;
            }
        }
    }
    assert_eq!(refusing, 1);
}
