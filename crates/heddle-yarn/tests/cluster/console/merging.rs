//! No change of one editor, or by hand, is lost to another's.

use super::*;

const A_ACL: &str = "root.a.acl_submit_applications";
const NO_CLASH: [&str; 0] = [];

fn clashes(review: &Page) -> Vec<String> {
    review.attributes("[data-clash]", "data-clash")
}

fn applied(editor: &Visitor, queue: &str, name: &str, value: &str) {
    editor.set(queue, name, value);
    editor.apply();
}

#[test]
fn a_value_that_was_changed_back_is_not_written_over_a_hand_edit() {
    let cluster = halves(&[(A_ACL, "ana,bo")]);
    let cy = cluster.signed_in("cy");
    cy.set("root.b", "priority", "1");
    cy.set("root.a", ACL, "ana,bo,eve");
    cy.set("root.a", ACL, "ana,bo");
    cluster.edit_by_hand("ana,bo", "bo");
    assert_eq!(cy.open("review").attributes("[data-change]", "data-change"), ["root.b: priority"]);
    cy.apply();
    assert!(!cluster.queues_text().contains("ana"));
}

#[test]
fn a_clash_is_settled_only_against_the_value_that_it_showed() {
    let cluster = halves(&[(A_ACL, "ana")]);
    let [cy, di] = cluster.editors();
    cy.set("root.a", ACL, "ana,bo");
    applied(&di, "root.a", ACL, "eve");
    let first = cy.open("review");
    first.assert_says("users ana users eve users ana,bo");
    applied(&di, "root.a", ACL, "flo");
    let second = cy.press(&first, "Keep mine");
    assert!(!can_apply(second.assert_says("users flo users ana,bo")));
    cy.press(&cy.press(&second, "Keep mine"), "Apply");
    assert!(cluster.queues_text().contains(">ana,bo<"));
}

#[test]
fn a_new_row_clashes_with_the_one_that_another_editor_has_added() {
    let cluster = fair(&[], "");
    let [cy, di] = cluster.editors();
    let old_page = cy.open("user-limits");
    di.press(&di.open("user-limits").set("ana", "2"), SAVE);
    di.apply();
    let review = cy.press(&old_page.set("ana", "10"), "Save and review");
    assert!(!can_apply(review.assert_says("user.ana.maxRunningApps not set 2 10")));
    cy.press(&review, "Keep theirs").assert_says("Nothing to apply");
}

#[test]
fn a_removal_names_what_its_queue_has_gained_since() {
    let cluster = halves(&[]);
    let [cy, di] = cluster.editors();
    cy.remove("root.b");
    cy.set("root.a", "capacity", "100");
    di.add("root.b", "x", "100");
    applied(&di, "root.b", ACL, "ana");
    let mut review = cy.open("review");
    assert_eq!(clashes(&review), [&format!("root.b: {ACL}"), "root.b.x", "root.b.x: capacity"]);
    while !can_apply(&review) {
        review = cy.press(&review, "Keep mine");
    }
    cy.press(review.assert_says("root.b.x: capacity = 100"), "Apply");
    assert!(!cluster.queues_text().contains("root.b"));
}

#[test]
fn an_old_page_cannot_turn_a_group_back_into_a_user() {
    let cluster = halves(&[(A_ACL, "qa")]);
    let [cy, di] = cluster.editors();
    let [untouched, edited] = [(); 2].map(|()| cy.open("pool/root.a"));
    let groups = format!("label:has([data-setting={ACL}]) + label input");
    di.press(&di.open("pool/root.a").set(ACL, "").fill(&groups, "qa"), SAVE);
    di.apply();
    cy.press(&untouched.set("priority", "1"), SAVE);
    cy.apply();
    assert!(cluster.queues_text().contains("> qa<"));
    let review = cy.press(&edited.set(ACL, "qa,ana"), "Save and review");
    assert!(!can_apply(review.assert_says("users qa groups qa users qa,ana")));
}

#[test]
fn the_rest_of_a_draft_outlives_a_queue_that_another_has_removed_or_added() {
    let cluster = fair(&[], r#"<queue name="a"/><queue name="b"/>"#);
    let [cy, di] = cluster.editors();
    cy.set("root.a", "weight", "2");
    cy.set("root.b", "weight", "3");
    cy.add("root", "c", "4");
    di.remove("root.b");
    di.add("root", "c", "5");
    di.apply();
    let review = cy.open("review");
    assert_eq!(clashes(&review), ["root.b", "root.c: weight"]);
    let review = cy.press_in(&review, "[data-clash='root.b']", "Keep theirs");
    cy.press(&cy.press(&review, "Keep mine"), "Apply");
    let text = cluster.queues_text();
    assert!(text.contains(">2<") && text.contains(">4<") && !text.contains("\"b\""), "{text}");
}

#[test]
fn a_revert_is_reviewed_with_the_hand_edits_that_it_would_put_in_force() {
    let cluster = halves(&[("root.b.state", "RUNNING")]);
    let cy = cluster.signed_in("cy");
    applied(&cy, "root.a", "priority", "1");
    cluster.edit_by_hand("RUNNING", "STOPPED");
    let review = cy.revert(1);
    assert_eq!(review.texts("#by-hand tbody tr"), ["root.b state RUNNING STOPPED"]);
    assert_eq!(cluster.list("queues")[2]["state"], "RUNNING");
    cy.press(&review, "Apply").assert_says("Put in force an edit by hand: root.b: state = STOPPED");
    assert_eq!(cluster.list("queues")[2]["state"], "STOPPED");
}

#[test]
fn a_revert_cannot_reach_what_the_editor_refuses() {
    let cluster = fair(
        &[],
        r#"<queue name="a"><schedulingPolicy>drf</schedulingPolicy></queue>
        <defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>"#,
    );
    let cy = cluster.signed_in("cy");
    applied(&cy, "root.a", "schedulingPolicy", "fair");
    applied(&cy, "root", "schedulingPolicy", "fair");
    assert!(!can_apply(cy.revert(1).assert_says("Hadoop would not create")));
}

#[test]
fn a_reverted_queue_leaves_no_acl_to_the_next_of_its_name() {
    let cluster = halves(&[]);
    let [cy, di] = cluster.editors();
    cy.add("root", "c", "0");
    cy.apply();
    applied(&di, "root.c", ACL, "mal");
    let review = cy.revert(1);
    assert_eq!(clashes(&review), [format!("root.c: {ACL}")]);
    cy.press(&cy.press(&review, "Keep mine"), "Apply");
    assert!(!cluster.queues_text().contains("mal"));

    let left = format!(
        "<property><name>yarn.scheduler.capacity.root.c.{ACL}</name><value>mal</value></property>"
    );
    cluster.edit_by_hand("</configuration>", &format!("{left}</configuration>"));
    cy.add("root", "c", "0");
    cy.apply();
    assert!(!cluster.queues_text().contains("mal"));
}

#[test]
fn neither_an_old_page_nor_a_revert_leaves_a_key_of_a_queue_that_has_gone() {
    let cluster =
        halves(&[("root.queues", "a,b,c"), ("root.c.capacity", "0"), ("root.c.priority", "1")]);
    let [cy, di] = cluster.editors();
    let old_page = cy.open("pool/root.c");
    applied(&di, "root.c", "priority", "");
    di.remove("root.c");
    di.apply();
    assert_eq!(clashes(&cy.press(&old_page.set(ACL, "mal"), "Save and review")), ["root.c"]);
    assert_eq!(clashes(&di.revert(1)), ["root.c"]);
}

#[test]
fn comments_and_unknown_elements_come_back_with_their_queue_and_stay_with_their_rules() {
    let queue = "<queue name=\"a\"><!-- why --><ours x=\"1\">kept</ours></queue>";
    let rules =
        [("specified", 1), ("primaryGroup", 2), ("secondaryGroupExistingQueue", 3), ("default", 4)]
            .map(|(name, number)| {
                let create = if number < 4 { "create=\"false\"" } else { "queue=\"b\"" };
                format!("<!-- {number} -->\n<rule name=\"{name}\" {create}/>\n")
            });
    let all = format!(
        "\n{queue}\n<queue name=\"b\"/>\n<queuePlacementPolicy>\n{}</queuePlacementPolicy>\n",
        rules.concat()
    );
    let cluster = fair(&[], &all);
    let cy = cluster.signed_in("cy");
    cy.remove("root.a");
    cy.apply();
    applied(&cy, "root.b", "weight", "2");
    assert_eq!(clashes(&cy.revert(1)), NO_CLASH);
    cy.apply();
    assert!(cluster.queues_text().contains(queue), "{}", cluster.queues_text());

    let page = cy.open("placement").fill("tr:nth-child(2) [name=rule]", "");
    cy.press(&page.tick("tr:nth-child(1) .rule:first-child [name=create]", true), SAVE);
    cy.apply();
    let text = cluster.queues_text();
    assert!(
        text.contains("<!-- 1 -->\n<rule name=\"specified\"")
            && text.contains(&rules[2..].concat()),
        "{text}"
    );
}

#[test]
fn a_removed_schedule_comes_back_whole_by_a_revert_or_by_a_clash() {
    let cluster = fair(&[], r#"<queue name="a"/>"#);
    let night = "# above\n[[schedule]]\nname = 'night'\ndays = 'sun' # beside\n[schedule.set]\nroot.a.weight = 2\n";
    let file = cluster.conf().join("schedules.toml");
    fs::write(
        &file,
        format!("time_zone = 'UTC'\n[[schedule]]\nname = 'day'\ndays = 'mon'\n{night}"),
    )
    .unwrap();
    cluster.output(&["refresh"]);
    let [cy, di] = cluster.editors();
    cy.press(&cy.open("schedules").set("set.root.a.weight", "3"), SAVE);
    di.press_in(&di.open("schedules"), "[data-schedule=night]", "Remove");
    di.apply();
    cy.press(&cy.open("review"), "Keep mine")
        .assert_says("days not set sun")
        .assert_says("weight not set 3");
    di.press(&di.open("schedules").set("days", "tue"), SAVE);
    di.apply();
    di.press(&di.revert(1), "Apply");
    let text = fs::read_to_string(file).unwrap();
    assert!(text.contains(night) && text.contains("tue"), "{text}");
}

#[test]
fn a_revert_does_not_replace_a_value_in_the_draft() {
    let cluster = halves(&[]);
    let cy = cluster.signed_in("cy");
    applied(&cy, "root.a", "priority", "4");
    cy.set("root.a", "priority", "9");
    cy.submit(&cy.open("history").submission("main", "Revert"))
        .assert_says("your draft gives root.a: priority another value");
    cy.open("review").assert_says("priority 4 9");
}

#[test]
fn every_button_keeps_what_was_typed_and_apply_shows_it_first() {
    let cluster = fair(&[], r#"<queue name="a"/>"#);
    let cy = cluster.signed_in("cy");
    let changes = |page: &Page| page.attributes("[data-change]", "data-change");
    let page =
        cy.press(&cy.open("pools").set("weight", "2").fill("[name=add]", "b"), "Add to draft");
    let review = cy.press(&page.set("weight", "3").tick("#preemption", true), "Review and apply");
    assert!(
        ["root.a: weight", "root.b: weight"]
            .iter()
            .all(|own| changes(&review).contains(&own.to_string()))
    );
    let before = cluster.files();
    let again = cy.press(&review.set("defaultFairSharePreemptionTimeout", "600"), "Apply");
    assert_eq!(cluster.files(), before);
    cy.press(again.assert_says("press Apply once more"), "Apply");
    let text = cluster.queues_text();
    assert!([">600<", ">2<", ">3<"].iter().all(|value| text.contains(value)), "{text}");
}

#[test]
fn a_button_that_is_pressed_twice_does_its_work_once() {
    let cluster = halves(&[]);
    let cy = cluster.signed_in("cy");
    let twice = |page: Page, button: &str, words: &str| {
        let form = page.submission("main", button);
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| cy.submit(&form).assert_says(words).status());
            }
        });
    };
    twice(cy.open("pools").fill("[name=add]", "c"), "Add to draft", "Your draft has 2 changes");
    twice(cy.open("review"), "Apply", "Change 1 is in force");
    twice(cy.open("history"), "Revert", "Revert change 1");
    twice(cy.open("review"), "Apply", "Change 2 is in force");
    assert!(!cy.open("history").says("Change 3") && !cluster.queues_text().contains("root.c"));
}

#[test]
fn preemption_is_off_again_after_a_revert_where_there_was_no_allocation_file() {
    let mut cluster = fair(&[], "");
    fs::remove_file(cluster.queues_file()).unwrap();
    cluster.restart();
    let cy = cluster.signed_in("cy");
    cy.press(&cy.open("pools").tick("#preemption", true), SAVE);
    cy.apply();
    cy.open("/cluster").assert_says("Preemption On");
    cy.press(&cy.revert(1), "Apply");
    cluster.output(&["refresh"]);
    fs::write(
        cluster.conf().join("fair-scheduler.xml"),
        "<allocations><queue name='a'/></allocations>",
    )
    .unwrap();
    cluster.output(&["refresh"]);
    cy.open("/cluster").assert_says("Preemption Off");
    assert_eq!(cy.open("pools").value("#preemption"), None);
}

#[test]
fn a_hand_edit_is_marked_wherever_it_shows_until_it_is_in_force() {
    let cluster = halves(&[("root.a.maximum-capacity", "80")]);
    let cy = cluster.signed_in("cy");
    cluster.edit_by_hand(">80<", ">90<");
    let marks = || ["pools", "pool/root.a"].map(|page| cy.open(page).texts(".by-hand").concat());
    assert_eq!(marks(), ["Edited by hand In force: 80"; 2]);
    cluster.output(&["refresh"]);
    assert_eq!(marks(), [""; 2]);
}
