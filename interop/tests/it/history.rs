//! What a real timeline server shows of Heddle's applications, and of stock's.

use std::collections::BTreeMap;

use heddle_interop::*;
use serde_json::{Value, json};

use crate::real::*;
use crate::timeline::PUBLISHING;

/// Heddle's values and stock's, where they differ on purpose.
const MEANT: [[&str; 2]; 3] = [
    // Stock publishes an application's end before it has worked out such a final status.
    ["KILLED", "UNDEFINED"],
    ["FAILED", "UNDEFINED"],
    // Stock's REST API gives a submission that names no label the empty one.
    ["<Not set>", "<DEFAULT_PARTITION>"],
];

fn send(site: &Site, method: &str, route: &str, body: &Value) -> WebReply {
    let path = format!("/ws/v1/cluster/{route}?user.name=ana");
    let reply = site.ports.site().send(method, &path, &[], &body.to_string()).unwrap();
    assert!(reply.status < 300, "{route}: {reply:?}");
    reply
}

/// Returns the application's id, once it is in `state`.
fn submit(site: &Site, mut submission: Value, state: &str) -> String {
    let new = send(site, "POST", "apps/new-application", &json!({}));
    let id = serde_json::from_str::<Value>(&new.body).unwrap()["application-id"].take();
    submission["application-id"] = id.clone();
    submission["resource"] = json!({ "memory": 1024, "vCores": 1 });
    send(site, "POST", "apps", &submission);
    site.await_app(|app| app["id"] == id && app["state"] == state);
    id.as_str().unwrap().to_owned()
}

/// One application succeeds in its second attempt, one is changed and killed, and one is rejected.
fn run_applications(site: &Site, class_path: &str) -> [String; 3] {
    let command = format!(
        "echo $CONTAINER_ID | grep -q _02_ && {{{{JAVA_HOME}}}}/bin/java {} RunOneTask 2><LOG_DIR>/stderr",
        site.tools.container_options(&site.conf).unwrap()
    );
    let succeeds = json!({
        "application-name": "a \"name\" é", "application-type": "TEST", "queue": "default",
        "priority": 2, "application-tags": { "tag": ["one", "two"] }, "max-app-attempts": 2,
        "am-container-spec": {
            "environment": { "entry": [{ "key": "CLASSPATH", "value": class_path }] },
            "commands": { "command": command },
            "application-acls": { "entry": [{ "key": "VIEW_APP", "value": "bo,cy ops" }] },
        },
    });
    let succeeded = submit(site, succeeds, "FINISHED");

    let unmanaged = |queue| {
        json!({
            "application-name": "own", "application-type": "TEST", "queue": queue, "priority": 0,
            "unmanaged-AM": true, "am-container-spec": {},
        })
    };
    let killed = submit(site, unmanaged("default"), "ACCEPTED");
    site.await_app(|app| app["launchTime"] != 0);
    let changes =
        [("priority", json!(3)), ("queue", json!("root.other")), ("state", json!("KILLED"))];
    for (what, value) in changes {
        send(site, "PUT", &format!("apps/{killed}/{what}"), &json!({ what: value }));
    }
    site.await_app(|app| app["state"] == "KILLED");
    [succeeded, killed, submit(site, unmanaged("nowhere"), "FAILED")]
}

/// Each field that the history API and the timeline API have of an application, by its path.
#[derive(Default)]
struct History(BTreeMap<String, Value>);

impl History {
    /// `None` until the server has the end of the application, and of all its attempts and containers.
    fn of(server: Web, app: &str) -> Option<History> {
        let mut history = History::default();
        let mut read = |path: String| {
            let text = server.text(&format!("/ws/v1/{path}?user.name=ana")).ok()?;
            // Only the time of the manager's start tells two managers' ids apart.
            let start = app.split('_').nth(1).unwrap();
            let plain =
                serde_json::from_str(&text.replace(start, "T").replace("127.0.0.1", "localhost"))
                    .unwrap();
            history.add(path.replace(start, "T"), plain);
            serde_json::from_str::<Value>(&text).ok()
        };
        let has_ended = |entity: &Value| entity["events"].to_string().contains("_FINISHED");
        let apps = format!("applicationhistory/apps/{app}");
        read(format!("timeline/YARN_APPLICATION/{app}")).filter(has_ended)?;
        read(apps.clone())?;
        for attempt in items(&read(format!("{apps}/appattempts"))?["appAttempt"]) {
            let id = attempt["appAttemptId"].as_str()?;
            read(format!("timeline/YARN_APPLICATION_ATTEMPT/{id}")).filter(has_ended)?;
            for container in
                items(&read(format!("{apps}/appattempts/{id}/containers"))?["container"])
            {
                let id = container["containerId"].as_str()?;
                read(format!("timeline/YARN_CONTAINER/{id}")).filter(has_ended)?;
            }
        }
        Some(history)
    }

    fn add(&mut self, path: String, value: Value) {
        let name = path.rsplit(' ').next().unwrap().to_lowercase();
        let is_measured = ["time", "timestamp", "_cpu", "_memory", "resourceallocation"]
            .iter()
            .any(|end| name.ends_with(end) && !name.contains("allocated"));
        let value = match value {
            Value::Object(fields) => {
                return fields
                    .into_iter()
                    .for_each(|(key, v)| self.add(format!("{path} {key}"), v));
            }
            Value::Array(mut list) if list.iter().any(Value::is_object) => {
                // Events of one millisecond have no order.
                let key = |item: &Value| {
                    ["eventtype", "containerId", "appAttemptId", "eventinfo"]
                        .map(|key| item[key].to_string())
                };
                list.sort_by_key(key);
                return (0..).zip(list).for_each(|(n, v)| self.add(format!("{path} {n}"), v));
            }
            // Each manager has its own words for why something has ended.
            Value::String(text) if name.contains("diagnostics") && text != "all done" => {
                json!(if text.is_empty() { "none" } else { "some" })
            }
            Value::String(_) | Value::Number(_) if is_measured => json!("a measure"),
            other => other,
        };
        self.0.insert(path, value);
    }
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn the_history_of_applications_is_as_under_stock() {
    let port = Port::reserve().unwrap();
    let more = [
        ("yarn.timeline-service.webapp.address", &*port.address().to_string()),
        ("yarn.cluster.max-application-priority", "10"),
    ];
    let site = Site::new(&[PUBLISHING, more].concat());
    let queues =
        [("queues", "default,other"), ("default.capacity", "90"), ("other.capacity", "10")];
    let queues = queues.map(|(key, value)| (format!("yarn.scheduler.capacity.root.{key}"), value));
    write_site(&site.conf.join("capacity-scheduler.xml"), &queues).unwrap();
    let scratch = site.path("timeline");
    let options = StockOptions::new(&site.ports, &scratch);
    let mut timeline = StockTimeline::spawn(&site.conf, &options).unwrap();
    let jar = site.tools.jar("RunOneTask", site.dir.path()).unwrap();
    let class_path = site.tools.hadoop_class_path(Some(&site.conf)).unwrap();
    let class_path = format!("{}:{}", class_path.display(), jar.display());
    let mut histories = |apps: [String; 3]| {
        let read = |app: &String| {
            let history = || History::of(Web(port.address()), app);
            timeline.process().wait_until("the history", history).unwrap().0
        };
        BTreeMap::from_iter(apps.iter().flat_map(read))
    };

    let (heddle, node) = (site.serve(), site.node("n1"));
    let ours = histories(run_applications(&site, &class_path));
    heddle.stop().unwrap();
    let _stock = site.stock();
    site.await_node(&node, "RUNNING");
    let theirs = histories(run_applications(&site, &class_path));

    let differs = |path: &&String| {
        let [own, other] = [&ours, &theirs].map(|all| all.get(*path));
        let is_meant =
            |pair: &[&str; 2]| [own, other].map(|value| value?.as_str()) == pair.map(Some);
        own != other && !MEANT.iter().any(is_meant)
    };
    let show = |path| format!("{path}: {:?}, not {:?}", ours.get(path), theirs.get(path));
    let only_ours = ours.keys().filter(|path| !theirs.contains_key(*path));
    let differences = Vec::from_iter(theirs.keys().filter(differs).chain(only_ours).map(show));
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    let task = "applicationhistory/apps/application_T_0001/appattempts/appattempt_T_0001_000002/containers";
    assert_eq!(ours[&format!("{task} container 1 containerExitStatus")], 3);
    println!("{} fields were compared", ours.len());
}
