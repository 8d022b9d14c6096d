//! The console in a real browser.

use std::io::{Read, Write};
use std::time::Duration;

use serde_json::{Value, json};

use super::browser::Browser;
use super::*;

const ENTER: &str = "\u{e007}";
const ALLOCATIONS: &str = r#"<?xml version="1.0"?>
<allocations>
  <!-- No timeouts. -->
  <queue name="a"/>
  <queue name="b"/>
  <defaultFairSharePreemptionThreshold>1</defaultFairSharePreemptionThreshold>
</allocations>
"#;

pub(super) fn sign_in(browser: &Browser, cluster: &Cluster, user: &str) {
    browser.open(&format!("/cluster/sign-in?token={}", cluster.token(user)));
    browser.await_text("Overview");
}

fn apply(browser: &Browser, number: u32) {
    browser.press("Apply");
    browser.await_text(&format!("Change {number} is in force"));
}

/// `keys` are those of the cluster's switch, and of a queue's.
fn preemption_is_turned_on_and_off(
    mut cluster: Cluster,
    keys: [&str; 2],
    in_review: impl Fn(&Browser),
) {
    let (before, process) = (cluster.files(), cluster.server.process().id());
    let start = |queue, count| cluster.hold("ana", queue, &["--containers", count]);
    let containers = || {
        let queues = cluster.list("queues");
        ["root.a", "root.b"].map(|path| {
            queues.iter().find(|queue| queue["path"] == path).unwrap()["containers"].clone()
        })
    };
    let await_containers =
        |counts: [u32; 2]| eventually("containers", || (containers() == counts).then_some(()));
    let browser = Browser::start(&cluster);
    let starve = |number: usize| {
        let job = start("b", "5");
        let app = eventually("the job", || cluster.list("apps").into_iter().nth(number));
        (job, format!("/cluster/app/{}", app["id"].as_str().unwrap()))
    };
    let stays_starved = |page: &str, key: &str| {
        browser.open(page);
        browser.await_text("Why it is waiting");
        browser.await_text(key);
        // Several times as long as preemption takes here.
        std::thread::sleep(Duration::from_secs(4));
        assert_eq!(containers(), [10, 0]);
    };
    let _hog = start("a", "10");
    await_containers([10, 0]);
    let (_starved, page) = starve(1);
    stays_starved(&page, keys[0]);

    sign_in(&browser, &cluster, "bo");
    browser.open("/cluster/pools");
    browser.await_text("User bo may not edit queues");
    assert_eq!(
        browser.run("return document.getElementById('preemption').matches(':disabled')"),
        true
    );
    browser.run("document.querySelector('fieldset').disabled = false");
    browser.click("#preemption");
    browser.await_text("Not allowed");
    assert_eq!(cluster.files(), before);

    sign_in(&browser, &cluster, "cy");
    browser.open("/cluster/pools");
    browser.click("#preemption");
    browser.await_text("Turn preemption on");
    in_review(&browser);
    apply(&browser, 1);
    await_containers([5, 5]);
    browser.open("/cluster/preemptions");
    browser.await_text("root.b");
    browser.open(&page);
    browser.press("Kill");
    browser.agree();
    browser.await_text("Killed");
    let _more = start("a", "5");
    await_containers([10, 0]);

    let toggle_preemptable = || {
        browser.open("/cluster/pool/root.a");
        browser.press("Preemption");
        browser.click(&format!("[data-setting={}]", keys[1]));
        browser.press("Save and review");
        browser.await_text("Review your draft");
    };
    toggle_preemptable();
    apply(&browser, 2);
    let (_starved, page) = starve(3);
    stays_starved(&page, keys[1]);

    toggle_preemptable();
    browser.open("/cluster/pools");
    browser.click("#preemption");
    browser.await_text("Turn preemption off");
    apply(&browser, 3);
    stays_starved(&page, keys[0]);

    browser.open("/cluster/history");
    browser.click("#change-1 button");
    browser.await_text("Revert changes 1 to 3");
    apply(&browser, 4);
    assert_eq!(cluster.files(), before);
    assert_eq!(cluster.list("preemptions").len(), 5);
    assert!(is_running(process.cast_signed()));
}

#[test]
#[ignore = "needs Chromium; run `cargo xtask test`"]
fn fair_preemption_is_one_box_and_one_button() {
    let site = [
        CONFIGURATOR,
        ("yarn.nodemanager.resource.cpu-vcores", "10"),
        ("yarn.scheduler.fair.waitTimeBeforeKill", "100"),
        ("yarn.scheduler.fair.update-interval-ms", "50"),
    ];
    let keys = ["yarn.scheduler.fair.preemption", "allowPreemptionFrom"];
    preemption_is_turned_on_and_off(Cluster::fair(&site, ALLOCATIONS), keys, |browser| {
        browser.await_text("<defaultFairSharePreemptionTimeout>60<");
        browser.fill("[data-setting=defaultFairSharePreemptionTimeout]", &format!("1{ENTER}"));
        browser.await_text("<defaultFairSharePreemptionTimeout>1<");
    });
}

#[test]
#[ignore = "needs Chromium; run `cargo xtask test`"]
fn capacity_preemption_is_one_box_and_one_button() {
    let site = [
        CONFIGURATOR,
        ("yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval", "50"),
        ("yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill", "100"),
    ];
    let keys = ["yarn.resourcemanager.scheduler.monitor.enable", "disable_preemption"];
    preemption_is_turned_on_and_off(Cluster::with(&site, &HALVES), keys, |browser| {
        browser.await_text("No → Yes")
    });
}

#[test]
#[ignore = "needs Chromium; run `cargo xtask test`"]
fn users_markup_stays_text_and_a_page_keeps_itself_up_to_date() {
    const MARKUP: &str = r#""'></td></textarea><img/src=x><script>document.title=1</script>"#;
    let cluster = Cluster::fair(&[CONFIGURATOR], ALLOCATIONS);
    let browser = Browser::start(&cluster);
    let is_text = |path: &str| {
        browser.open(path);
        assert_eq!(
            browser.run("return document.querySelectorAll('main img, main script').length"),
            0,
            "{path}"
        );
        browser.await_text("<img/src=x>");
    };
    let pool = r#""'><img/src=x>&amp;"#;
    sign_in(&browser, &cluster, "cy");
    browser.open("/cluster/pools");
    browser.fill("[name=add]", &format!("{pool}{ENTER}"));
    browser.await_text("Your draft has");
    let address = |kind: &str| {
        browser.run(&format!(
            "return '/cluster/{kind}/' + encodeURIComponent({})",
            json!(format!("root.{pool}"))
        ))
    };
    let [editor, queue] = ["pool", "queue"].map(|kind| address(kind).as_str().unwrap().to_owned());
    is_text(&format!("{editor}#access"));
    browser.fill("[data-setting=aclSubmitApps]", MARKUP);
    browser.press("Save to draft");
    browser.await_text("3 changes");
    assert_eq!(
        browser.run("return document.querySelector('[data-setting=aclSubmitApps]').value"),
        MARKUP
    );
    is_text("/cluster/review");
    apply(&browser, 1);

    browser.open("/cluster/apps");
    browser.await_text("No application has been submitted");
    let app = serde_json::from_str::<Value>(&cluster.send("POST", "apps/new-application", "").body)
        .unwrap()["application-id"]
        .take();
    let body = json!({
        "application-id": app, "unmanaged-AM": true, "queue": format!("root.{pool}"), "application-name": MARKUP,
        "application-type": "<img/src=x>", "application-tags": { "tag": [MARKUP] },
    });
    let user: String = form_urlencoded::byte_serialize(MARKUP.as_bytes()).collect();
    assert_eq!(
        cluster.send("POST", &format!("apps?user.name={user}"), &body.to_string()).status,
        202
    );
    browser.await_text(MARKUP);
    assert_eq!(browser.run("return document.querySelectorAll('main img, main script').length"), 0);
    browser.keys("/");
    browser.keys(&format!("nothing-like-it{ENTER}"));
    browser.await_text("No application matches");

    let page = format!("/cluster/app/{}", app.as_str().unwrap());
    for path in [
        &queue,
        "/cluster/queues",
        "/cluster/pools",
        "/cluster/history",
        &format!("/cluster/apps?q={user}"),
        &page,
    ] {
        is_text(path);
    }
    browser.fill("[name=why]", &format!("why{MARKUP}"));
    browser.press("Kill");
    browser.agree();
    browser.await_text(&format!("why{MARKUP}"));
    is_text(&page);
}

#[test]
#[ignore = "needs Chromium; run `cargo xtask test`"]
fn an_applications_own_page_works_for_an_editor_and_cannot_act_as_them() {
    // As Spark's and Flink's pages do, it needs storage, and its own data from beside itself.
    const PAGE: &str = "<body><script>localStorage.a = 1;\
        const probe = (name, url, how) => fetch(url, { credentials: 'include', ...how })\
            .then(reply => reply.text()).then(() => name + ' was read', () => name + ' was barred');\
        Promise.all([probe('data', 'data'), probe('form', 'CONSOLE/cluster/pools'), probe('redirect', '/cluster/pools'),\
            probe('kill', 'CONSOLE/ws/v1/cluster/apps/' + location.pathname.split('/')[2] + '/state', \
                { method: 'PUT', body: '{\"state\":\"KILLED\"}' })])\
            .then(all => document.body.innerText = all + ', key: ' + localStorage['session-key'])</script>";
    let cluster = Cluster::with(&[CONFIGURATOR], &ONE_QUEUE);
    let page = PAGE.replace("CONSOLE", &format!("http://{}", cluster.ports.web.address()));
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            assert!(stream.read(&mut [0; 8192]).unwrap() > 0);
            write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{page}").unwrap();
        }
    });
    let app = crate::rest::register_with_pages(&cluster, format!("http://{address}"));
    let app = tokio::runtime::Runtime::new().unwrap().block_on(app);
    let browser = Browser::start(&cluster);
    sign_in(&browser, &cluster, "cy");
    browser.open(&format!("/cluster/app/{app}"));
    browser.press("Tracking UI");
    browser.await_text(
        "data was read,form was barred,redirect was barred,kill was barred, key: undefined",
    );
    assert_eq!(cluster.last_app()["state"], "RUNNING");
}
