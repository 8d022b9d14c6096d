//! The cluster's own rules for submissions, and the automatic refresh, under both managers.

use std::fs;

use heddle_interop::*;
use heddle_model::{AppId, Master, Submission};
use heddle_wire::convert::encode_submission;
use heddle_wire::proto::*;
use heddle_wire::{Client, Login};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::real::*;

const AUTO_REFRESH: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.QueueConfigurationAutoRefreshPolicy";

/// Submits an unmanaged application over RPC, and returns its report once it is placed or rejected.
fn submit(site: &Site, user: &str, queue: &str, tags: &[&str]) -> Value {
    let id = Runtime::new().unwrap().block_on(async {
        let mut client = Client::new(site.ports.client.address(), Login::user(user));
        let created = client.call(&GetNewApplicationRequestProto {}).await.unwrap();
        let id: AppId = created.application_id.unwrap().try_into().unwrap();
        let submission = Submission {
            queue: queue.to_owned(),
            tags: tags.iter().map(|&tag| tag.to_owned()).collect(),
            ..Submission::new(id, Master::Unmanaged)
        };
        let context = Some(encode_submission(&submission, &Default::default()));
        let request = SubmitApplicationRequestProto { application_submission_context: context };
        client.call(&request).await.map(|_| id)
    });
    let Ok(id) = id else { return json!({ "state": "REFUSED" }) };
    let is_settled = |app: &Value| app["state"] == "ACCEPTED" || app["state"] == "FAILED";
    eventually("the placement", || {
        Some(site.rest(&format!("apps/{id}"))["app"].take()).filter(is_settled)
    })
}

fn write_queues(site: &Site, names: &[&str]) {
    let key = |name: &str| format!("yarn.scheduler.capacity.root.{name}");
    let mut keys = vec![(key("queues"), names.join(","))];
    keys.extend(names.iter().map(|name| (key(&format!("{name}.capacity")), "1w".to_owned())));
    write_site(&site.conf.join("capacity-scheduler.xml"), &keys).unwrap();
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn the_preprocessor_and_the_automatic_refresh_do_as_under_stock() {
    let site = Site::new(&[
        ("yarn.resourcemanager.submission-preprocessor.enabled", "true"),
        ("yarn.resourcemanager.submission-preprocessor.file-refresh-interval-ms", "100"),
        ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
        ("yarn.resourcemanager.scheduler.monitor.policies", AUTO_REFRESH),
        ("yarn.scheduler.capacity.queue.auto.refresh.monitoring-interval", "100"),
    ]);
    let rules = site.path("rules");
    let file = ("yarn.resourcemanager.submission-preprocessor.file-path", rules.to_str().unwrap());
    add_to_site(&site.conf.join("yarn-site.xml"), &[file]).unwrap();
    // Each file, and the queue, the label and the tags that it gives. The client is on localhost.
    let cases = [
        ("* Q=a TA=One", "root.a - one,own"),
        ("* Q=a NL=x\n^local TA=two\nelsewhere Q=b", "root.default - own,two"),
        ("# Gateways\nlocalhost Q=a Q=b TA=three odd\nhost Q=a", "root.b - own,three"),
        ("localhost Q=a\nlocalhost NL=gpu TA=four", "root.default gpu four,own"),
        ("*host Q=a\n* TA=five Q=", "root.default - five,own"),
        ("* Q=late TA=six", "root.late - own,six"),
    ];
    let play = || {
        write_queues(&site, &["default", "a", "b", "late"]);
        eventually("the new queue", || {
            site.rest("scheduler").to_string().contains("root.late").then_some(())
        });
        for (text, expected) in cases {
            fs::write(&rules, text).unwrap();
            // Each file adds a tag of its own.
            let has_read = |app: &Value| {
                expected.ends_with(&format!(" {}", app["applicationTags"].as_str().unwrap()))
            };
            let app = eventually("the new rules", || {
                Some(submit(&site, "ana", "default", &["own"])).filter(has_read)
            });
            let fields = ["queue", "appNodeLabelExpression", "applicationTags"];
            assert_eq!(
                fields.map(|name| app[name].as_str().unwrap_or("-")).join(" "),
                expected,
                "{text}"
            );
        }
    };
    write_queues(&site, &["default"]);
    let scratch = site.path("rm");
    // Stock takes the first root on its class path for the conf directory, and such a jar has one.
    let jvm_options = vec!["-Djdk.util.jar.enableMultiRelease=false".to_owned()];
    let options = StockOptions { jvm_options, ..StockOptions::new(&site.ports, &scratch) };
    let stock = StockManager::start(&site.conf, &options).unwrap();
    play();
    drop(stock);
    write_queues(&site, &["default"]);
    let _heddle = site.serve();
    play();
}
