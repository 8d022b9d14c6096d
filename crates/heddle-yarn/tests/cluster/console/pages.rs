//! The pages answer the question that comes next.

use std::collections::BTreeSet;

use heddle_model::Resources;
use serde_json::{Value, json};

use super::*;
use crate::played::{PlayedMaster, PlayedNode};
use crate::site::{NO_WAIT, Site};

fn anyone(site: &Site) -> Visitor {
    Visitor::new(site.ports.site(), "Accept", "text/html")
}

#[track_caller]
fn await_page(visitor: &Visitor, path: &str, words: &str) -> Page {
    let found = heddle_interop::wait_for(words, std::time::Duration::from_secs(30), || {
        Ok(Some(visitor.open(path)).filter(|page| page.says(words)))
    });
    found.unwrap_or_else(|_| panic!("no {words:?} in {}", visitor.open(path).text()))
}

fn page_of(app: &Value) -> String {
    format!("app/{}", app["id"].as_str().unwrap())
}

#[test]
fn a_node_shows_what_ran_there_when_it_fell_ill_and_is_not_forgotten_by_a_restart() {
    let mut site = Site::started(&[NO_WAIT]);
    let (visitor, mut node) = (anyone(&site), PlayedNode::joined(&site, "127.0.0.1"));
    let mut master = PlayedMaster::start(&site, |_| {});
    let tasks = [(); 3].map(|()| master.run_task(&site, &mut node).id.to_string());
    let page = visitor.open("nodes").link("127.0.0.1:1");
    assert_eq!(visitor.open(&page).attributes("#running tbody tr", "data-key"), tasks);
    node.is_healthy = false;
    node.heartbeat(&site);
    let app = await_page(&visitor, &format!("app/{}", master.app), "All 3Running 0");
    assert_eq!(app.link("127.0.0.1:1"), page);
    site.stop();
    site.start();
    let ill =
        visitor.open(&visitor.open("nodes").assert_says("Not back since").link("127.0.0.1:1"));
    let [health, mut ran] =
        [ill.texts("#health .badge"), ill.attributes("#ran tbody tr", "data-key")];
    ran.sort();
    assert!(health == ["Unhealthy", "Running"] && ran == tasks, "{}", ill.text());
}

#[test]
fn a_failed_job_leads_with_its_cause_and_its_logs_outlive_a_restart() {
    let mut cluster = Cluster::start();
    let visitor = cluster.signed_in("ana");
    let script = "seq -f 'line %g of many that say nothing' 200 >&2; echo out; cat /none; exit 3";
    let mut run = cluster.heddle(&["run", "--containers", "2", "--", "sh", "-c", script]);
    assert_eq!(run.output().unwrap().status.code(), Some(3));
    let (path, node) = (page_of(&cluster.last_app()), cluster.list("nodes")[0]["id"].clone());
    await_page(&visitor, &path, "2 failed containers");
    for _ in 0..2 {
        let page = visitor.open(&path);
        let cause = page.texts("#cause").concat();
        let parts = [node.as_str().unwrap(), "Exit status 3", "line 200 of", "/none: No such file"];
        assert!(parts.iter().all(|part| cause.contains(part)), "{cause}");
        let links = page.attributes("#containers th a", "href");
        assert_eq!(links.len(), 2);
        for logs in links.iter().map(|link| visitor.open(link)) {
            logs.assert_says("line 1 of").assert_says("/none: No such file");
            assert_eq!(visitor.open(&logs.link("stdout")).texts("pre"), ["out"]);
            let on_node = logs.link("On its node");
            let (at, path) = on_node.trim_start_matches("http://").split_once('/').unwrap();
            let web = heddle_interop::Web(
                std::net::ToSocketAddrs::to_socket_addrs(at)
                    .unwrap()
                    .find(|own| own.is_ipv4())
                    .unwrap(),
            );
            let index = Visitor::new(web, "Accept", "text/html").open(&format!("/{path}"));
            assert!(
                index.texts("a").iter().any(|link| link.contains("stderr")),
                "{}",
                index.text()
            );
        }
        cluster.restart();
        cluster = cluster.with_node();
    }
}

#[test]
fn how_an_attempt_ended_keeps_the_last_line_of_its_stderr() {
    let site = Site::started(&[NO_WAIT]);
    let _node = site.start_node(1024);
    let script =
        "seq -f 'line %g of many that say nothing' 200 >&2; echo the real error >&2; exit 3";
    let command = format!("({script}) 2><LOG_DIR>/stderr");
    let app = site.submit(&command, json!({ "max-app-attempts": 1 }));
    site.await_state(app, "FAILED");
    let page = await_page(&anyone(&site), &format!("app/{app}"), "Why it failed Its AM");
    assert!(page.texts("td.words").concat().contains("the real error"), "{}", page.text());
}

#[test]
fn a_timeline_says_what_an_application_waited_for_and_usage_outlives_a_restart() {
    let mut cluster = halves(&[("root.a.maximum-capacity", "50")]);
    let cy = cluster.signed_in("cy");
    let job = cluster.hold("=ana", "a", &["--containers", "7"]);
    let path = page_of(&cluster.last_app());
    await_page(&cy, &path, "When it waited, and for what");
    await_page(&cy, "user/%3Dana", "5 GiB");
    drop(job);
    await_page(&cy, "past?state=KILLED", "=ana");
    cluster.restart();
    let timeline = cy.open(&path).texts("#timeline").concat();
    assert!(timeline.contains("maximum") && timeline.contains("asked for"), "{timeline}");
    let usage = cy.open("usage");
    assert!(usage.has("#usage svg") && usage.texts("#usage tbody th") == ["=ana"]);
    assert_eq!(cy.open(&usage.link("=ana")).texts("#usage tbody th"), ["root.a"]);
    let csv = cy.send("GET", &usage.link("CSV"), "").body;
    assert!(csv.lines().nth(1).unwrap().starts_with("\"'=ana\","), "{csv}");
}

/// Follows every count on `pages`, and on those that they lead to. It returns how many were not 0.
fn check_counts(visitor: &Visitor, pages: &[&str]) -> usize {
    let (mut left, mut seen, mut checked) =
        (Vec::from_iter(pages.iter().map(|own| own.to_string())), BTreeSet::new(), 0);
    while let Some(path) = left.pop() {
        let page = visitor.open(&path);
        for (text, link) in
            page.texts("a[data-count]").iter().zip(page.attributes("a[data-count]", "href"))
        {
            let (to, part) = link
                .split_once('#')
                .map_or((&*link, "main".to_owned()), |(to, id)| (to, format!("#{id}")));
            let list = visitor.open(to);
            let sum = |name: &str| {
                list.attributes(&format!("{part} [{name}]"), name)
                    .iter()
                    .map(|own| own.parse::<usize>().unwrap())
                    .sum::<usize>()
            };
            let rows = sum("data-rows").max(list.texts(&format!("{part} tbody tr")).len())
                + sum("data-hidden");
            assert_eq!(
                text.split(' ').next().unwrap(),
                rows.to_string(),
                "{path} to {link}: {}",
                list.text()
            );
            checked += usize::from(rows > 0);
            left.extend(seen.insert(to.to_owned()).then(|| to.to_owned()));
        }
    }
    checked
}

#[test]
fn every_count_leads_to_that_many_rows_whoever_looks() {
    let site = [
        ("yarn.acl.enable", "true"),
        ("yarn.admin.acl", "al"),
        ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
        ("yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval", "50"),
        ("yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill", "100"),
    ];
    let limits = [("root.acl_administer_queue", " "), ("root.b.max-parallel-apps", "1")];
    let cluster = Cluster::with(&site, &[&HALVES[..], &limits].concat());
    let al = cluster.signed_in("al");
    let _hog = cluster.hold("ana", "a", &["--containers", "12"]);
    await_page(&al, "/cluster", "Containers running 10");
    let _starved = cluster.hold("bo", "b", &["--containers", "2"]);
    await_page(&al, "queue/root.b", "Used 2 GiB");
    cluster.submit("bo", "b");
    await_page(&al, "/cluster", "1 waiting to start").assert_says("2 containers preempted");
    await_page(&al, "usage", "ana");
    let pages = [
        "/cluster",
        "queues",
        "queue/root",
        "queue/root.a",
        "queue/root.b",
        "nodes",
        "waiting",
        "usage",
        "user/ana",
        "user/bo",
    ];
    for user in ["al", "bo", "eve"] {
        assert!(check_counts(&cluster.signed_in(user), &pages) > 20);
    }
    let for_bo = cluster.signed_in("bo").open("apps").texts("tbody tr");
    assert_eq!(
        Vec::from_iter(for_bo.iter().map(|row| row.contains("hidden"))),
        [false, false, true]
    );
    assert!(al.open("preemptions").texts("tbody td:nth-child(5)")[0].starts_with("bo in root.b"));
    assert_eq!(al.open("queues?order=use").texts("tbody th"), ["root.a", "root.b"]);
    let table = cluster.output(&["queues"]);
    assert!(table.contains("PENDING CONTAINERS") && table.contains("PENDING APPS"), "{table}");
}

#[test]
fn a_queue_that_lacks_only_vcores_is_under_its_share_and_a_link_keeps_its_partition() {
    let mut site = Site::new(&[
        NO_WAIT,
        ("yarn.node-labels.enabled", "true"),
        ("heddle.node-labels.start-empty", "true"),
    ]);
    let dominant = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
    let labelled = ["root", "root.a", "root.b"]
        .map(|path| format!("{path}.accessible-node-labels.gpu.capacity"));
    let more = [
        ("resource-calculator", dominant),
        (&*labelled[0], "100"),
        (&*labelled[1], "50"),
        (&*labelled[2], "50"),
    ];
    site.set_queues(&[&HALVES[..], &more].concat());
    site.start();
    let (visitor, mut node) = (anyone(&site), PlayedNode::joined(&site, "127.0.0.1"));
    for (route, body) in [
        ("add-node-labels", r#"{"nodeLabelInfo": [{"name": "gpu"}]}"#),
        ("nodes/127.0.0.1:1/replace-labels?labels=gpu&x=", ""),
    ] {
        let user = if route.contains('?') { '&' } else { '?' };
        let reply =
            visitor.send("POST", &format!("/ws/v1/cluster/{route}{user}user.name=yarn"), body);
        assert_eq!(reply.status, 200, "{}", reply.body);
    }
    // The one in root.a gets half of its memory, and all vcores.
    for queue in ["a", "b"] {
        let mut master = PlayedMaster::start(&site, |app| app.queue = queue.into());
        let size = Resources::new(512, 4);
        let ask = heddle_model::Ask {
            label: Some("gpu".into()),
            ..heddle_model::Ask::anywhere(Default::default(), size, 3)
        };
        master.allocate(
            &site,
            heddle_model::AllocateRequest { asks: vec![ask], ..Default::default() },
        );
        node.heartbeat(&site);
    }
    let page = await_page(&visitor, "waiting", "root.b gpu Under its share");
    assert!(page.says("root.a gpu") && !page.says("root.a gpu Under its share"), "{}", page.text());
    for link in [page.link("root.a"), visitor.open("queues?partition=gpu").link("a")] {
        assert_eq!(
            visitor.open(&link).texts("[aria-label=Partitions] [aria-current]"),
            ["gpu"],
            "{link}"
        );
    }
}

#[test]
fn a_move_warns_of_a_smaller_largest_container_and_offers_no_stopped_queue() {
    let more = [
        ("root.queues", "a,b,c"),
        ("root.c.capacity", "0"),
        ("root.c.state", "STOPPED"),
        ("root.b.maximum-allocation-mb", "1024"),
    ];
    let cluster = halves(&more);
    let cy = cluster.signed_in("cy");
    let _job = cluster.hold("cy", "a", &["--containers", "3", "--memory", "4096"]);
    let path = page_of(&cluster.last_app());
    let page = await_page(&cy, &path, "Running 2");
    assert_eq!(page.attributes("datalist option", "value"), ["root.b"]);
    let warning = cy.press(&page.fill("[name=queue]", "b"), "Move");
    warning.assert_says("up to 4 GiB, 1 vcore, and that queue allows 1 GiB");
    assert_eq!(cluster.last_app()["queue"], "root.a");
    cy.press(&warning, "Move it anyway");
    let explanation = cluster.output(&["explain", path.trim_start_matches("app/")]);
    assert!(explanation.contains("maximum-allocation-mb"), "{explanation}");
}

#[test]
fn sizes_are_taken_as_they_are_printed_and_a_queue_can_have_no_labels() {
    let cluster = fair(&[], r#"<queue name="a"/>"#);
    let cy = cluster.signed_in("cy");
    cy.set("root.a", "maxResources", "2048 MiB, 1 vcore");
    cy.apply();
    cy.open("queue/root.a").assert_says("Maximum 2 GiB1 vcore");

    let cluster = halves(&[("root.a.capacity", "70"), ("root.b.capacity", "30")]);
    let cy = cluster.signed_in("cy");
    cy.open("queue/root.a").assert_says("Guarantee 7 GiB").assert_says("Node labels All");
    cy.press(&cy.open("pool/root.a").tick("[name=second][type=checkbox]", true), SAVE);
    cy.apply();
    cy.open("queue/root.a").assert_says("Node labels None");
}
