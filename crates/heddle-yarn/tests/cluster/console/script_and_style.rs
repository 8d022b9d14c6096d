//! What the console's script and style sheet are for, in a real browser.

use serde_json::json;

use super::browser::Browser;
use super::in_chromium::sign_in;
use super::*;

const ROWS: &str = "return [...document.querySelectorAll('tbody tr')].map(row => row.dataset.key)";

#[test]
#[ignore = "needs Chromium; run `cargo xtask test`"]
fn nothing_typed_is_dropped_unasked_and_a_double_click_applies_once() {
    let cluster = fair(&[], r#"<queue name="a"/>"#);
    let browser = Browser::start(&cluster);
    sign_in(&browser, &cluster, "cy");
    browser.open("/cluster/pools");
    browser.click("#preemption");
    browser.await_text("Turn preemption on");
    browser.press("Go on editing");
    let asks_before_leaving = || {
        browser.run("return !dispatchEvent(new Event('beforeunload', { cancelable: true }))")
            == true
    };
    browser.await_text("Add a queue");
    assert!(!asks_before_leaving());
    browser.fill("[data-setting=weight]", "7");
    assert!(asks_before_leaving());
    browser.click(".draft [form=discard]");
    assert_eq!(browser.decline(), "Discard your whole draft?");
    browser.click(".draft .primary");
    browser.await_text("<weight>7<");

    browser.fill("[data-setting=defaultFairSharePreemptionTimeout]", "600");
    browser.press("Apply");
    browser.await_text("press Apply once more");
    browser.run("const button = document.querySelector('[name=apply]'); button.click(); setTimeout(() => button.click(), 5)");
    browser.await_text("Change 1 is in force");
    assert!(cluster.queues_text().contains(">600<") && !browser.text().contains("Change 2"));
}

#[test]
#[ignore = "needs Chromium; run `cargo xtask test`"]
fn a_page_says_why_it_stands_still_and_back_shows_the_filters_of_its_rows() {
    let kept = [
        ("yarn.resourcemanager.max-completed-applications", "1"),
        ("heddle.history.enabled", "false"),
    ];
    let cluster = Cluster::with(&kept, &ONE_QUEUE);
    let (browser, first) = (Browser::start(&cluster), cluster.submit("ana", "default"));
    browser.open("/cluster/apps");
    browser.point_at("tbody tr");
    let second = cluster.submit("bo", "default");
    browser.await_text("The rows stay in place while you point at them");
    assert_eq!(browser.run(ROWS), json!([first]));
    browser.point_at("h1");
    browser.await_text(&second);
    browser.run("getSelection().selectAllChildren(document.querySelector('tbody'))");
    browser.await_text("Updates are paused while text is selected");

    browser.fill("[name=user]", "ana");
    browser.press("Show");
    eventually("the filter", || (browser.run(ROWS) == json!([first])).then_some(()));
    browser.go_back();
    assert_eq!(browser.run("return document.querySelector('[name=user]').value"), "");
    assert_eq!(browser.run(ROWS), json!([second, first]));

    browser.open(&format!("/cluster/app/{first}"));
    for (app, user) in [(&first, "ana"), (&second, "bo")] {
        cluster.send("PUT", &format!("apps/{app}/state?user.name={user}"), r#"{"state":"KILLED"}"#);
    }
    // It may have seen the end first, after which it has no more to ask.
    let has_ended = || browser.run("return !!document.querySelector('[data-ended]')") == true;
    eventually("its last word", || {
        (browser.text().contains("can no longer be updated") || has_ended()).then_some(())
    });
    assert!(!browser.text().contains("does not answer"));
}

#[test]
#[ignore = "needs Chromium; run `cargo xtask test`"]
fn a_running_containers_log_is_followed() {
    let cluster = Cluster::start();
    let script = "seq 500; while [ ! -e \"$0\" ]; do sleep 0.1; done; echo a new line; sleep 600";
    let (browser, go) = (Browser::start(&cluster), cluster.dir.path().join("go"));
    let _job = Background::start(cluster.heddle(&["run", "--", "sh", "-c", script]).arg(&go));
    browser.open("/cluster/containers");
    browser.click("tbody th a");
    browser.await_text("499");
    fs::write(go, "").unwrap();
    browser.await_text("a new line");
    let is_at_end = "const log = document.querySelector('pre'); return log.scrollTop > 0 && log.scrollTop + log.clientHeight + 4 >= log.scrollHeight";
    assert_eq!(browser.run(is_at_end), true);
}

#[test]
#[ignore = "needs Chromium; run `cargo xtask test`"]
fn on_a_phone_every_section_and_button_is_on_the_screen_and_no_label_wraps() {
    let cluster =
        fair(&[], r#"<queue name="a"><maxResources>1024 mb, 1 vcores</maxResources></queue>"#);
    let (browser, _job) =
        (Browser::start(&cluster), cluster.hold("cy", "a", &["--containers", "2"]));
    let app = format!("app/{}", cluster.last_app()["id"].as_str().unwrap());
    sign_in(&browser, &cluster, "cy");
    cluster.signed_in("cy").set("root.a", "weight", "2");
    browser.resize(390);
    let outside = "return [innerWidth <= 500, [...document.querySelectorAll('header.top a, nav.tabs a, button, select')]\
        .filter(own => own.getBoundingClientRect().right > document.documentElement.clientWidth).map(own => own.textContent)]";
    for page in [
        "queues",
        "apps",
        "nodes",
        "usage",
        "pools",
        "pool/root.a",
        "placement",
        "schedules",
        "review",
        &app,
    ] {
        browser.open(&format!("/cluster/{page}"));
        assert_eq!(browser.run(outside), json!([true, []]), "{page}");
    }
    browser.await_text("Fix");
    browser.run(
        "document.body.style.fontFamily = 'monospace'; document.body.style.letterSpacing = '0.3em'",
    );
    let lines = "const range = new Range(); range.selectNodeContents([...document.querySelectorAll('main *')]\
        .find(own => own.textContent == 'Fix')); return range.getClientRects().length";
    assert_eq!(browser.run(lines), 1);
}
