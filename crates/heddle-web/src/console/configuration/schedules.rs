//! The schedules, on a week's calendar.

use std::ops::Range;

use heddle_config::edit::{Change, Holder, ORDER, SET_PREFIX, ZONE};
use heddle_config::{Calendar, when};
use heddle_model::Timestamp;
use heddle_server::editing::{Amendment, Merged};
use jiff::ToSpan;
use jiff::civil::Date;
use maud::{Markup, html};

use super::controls::{self, Scope, hidden, json};
use super::submit::from_json;
use super::{fields, heading, show_merged};
use crate::answer::Failure;
use crate::console::chart::series_class;
use crate::console::page::{Page, Shown};
use crate::console::parts;
use crate::request_context::Query;

pub async fn show(page: Page) -> Shown {
    show_merged(page, "Schedules", |page, merged| {
        let (declared, shared) = (merged.declared(), Scope::of(merged, Holder::Schedules));
        let names = Vec::from_iter(declared.schedules());
        Ok(html! {
            (heading(page, merged))
            section.card { (week(page, declared.calendar(), &names)?) }
            (controls::form(page, html! {
                (hidden("order", &json(&names)))
                @for (place, name) in names.iter().enumerate() { (card(merged, name, place)) }
                section #add.card {
                    h2 { "Add a schedule" }
                    div.filters {
                        label { "Name" input name="add-schedule" placeholder="night" spellcheck="false"; }
                        (shared.start())
                        label { "Time zone of all schedules" (shared.text_box(ZONE, "Time zone", "UTC")) }
                        (shared.mark(ZONE))
                        button name="adding-schedule" value="true" { "Add to draft" }
                    }
                }
                (controls::save_buttons(html! {}))
            }))
        })
    })
    .await
}

fn card(merged: &Merged, name: &str, place: usize) -> Markup {
    let holder = Holder::Schedule(name.to_owned());
    let scope = Scope::of(merged, holder.clone());
    let example = if merged.declared().is_fair() { "root.etl.weight" } else { "root.etl.capacity" };
    html! {
        section.card data-schedule=(name) {
            header {
                h2 { span.key.(series_class(place)) {} (name) } (scope.mark(""))
                div.last {
                    @if place > 0 { button name="raise-schedule" value=(place) { "Move up" } " " }
                    button.danger name="remove" value=(json(&holder)) { "Remove" }
                }
            }
            (scope.start()) (scope.fields(&fields::of_schedule()))
            h3 { "What it sets, such as " code { (example) } }
            (scope.others(SET_PREFIX, |_| false))
        }
    }
}

fn week(page: &Page, calendar: &Calendar, names: &[&str]) -> Result<Markup, Failure> {
    let zone = calendar.zone();
    let day = match page.param("week") {
        "" => zone.to_datetime(when::to_jiff(page.now)).date(),
        text => {
            when::date(text).map_err(|why| Failure::bad_request(format!("{text:.100} {why}")))?
        }
    };
    let monday = day.saturating_sub(i64::from(day.weekday().to_monday_zero_offset()).days());
    let later = |days: i64| monday.saturating_add(days.days());
    let start = |day: Date| when::first_at(day.into(), zone).unwrap_or_default();
    let link = |day: Date, text: &str| html! { a.button href=(page.link(&[("week", &day.to_string())])) { (text) } };
    Ok(html! {
        header {
            h2 { "The week of " (monday.strftime("%-d %B %Y")) }
            span.soft { "in " (zone.iana_name().unwrap_or("UTC")) }
            div.last { (link(later(-7), "Earlier")) " " (link(later(7), "Later")) }
        }
        @if names.is_empty() {
            (parts::nothing("There is no schedule, so the queues' own settings always hold."))
        } @else {
            div.week {
                span {}
                div.axis aria-hidden="true" { @for hour in [0, 6, 12, 18, 24] { span { (format!("{hour:02}:00")) } } }
                @for days in 0..7 {
                    span { (later(days).strftime("%a %-d")) }
                    (day_bar(page, calendar, names, start(later(days))..start(later(days + 1))))
                }
            }
            small { "Where several apply, the first below wins. Where none does, the queues' own settings hold." }
        }
    })
}

fn day_bar(page: &Page, calendar: &Calendar, names: &[&str], day: Range<Timestamp>) -> Markup {
    let part =
        |time: Timestamp| 100.0 * time.since(day.start).div_duration_f64(day.end.since(day.start));
    let clock = |time| calendar.zone().to_datetime(when::to_jiff(time)).strftime("%H:%M");
    let spans = calendar.within(day.clone());
    let words = |(time, name): &(Range<Timestamp>, &str)| {
        format!("{name} from {} to {}", clock(time.start), clock(time.end))
    };
    let all = if spans.is_empty() {
        "No schedule".to_owned()
    } else {
        Vec::from_iter(spans.iter().map(words)).join(", ")
    };
    html! {
        svg.day role="img" aria-label=(all) {
            rect.track width="100%" height="100%" {}
            @for span @ (time, name) in &spans {
                @let place = names.iter().position(|own| own == name).unwrap_or(0);
                // An inner picture cuts its text off at its edge.
                svg.(series_class(place)) x=(format!("{:.2}%", part(time.start)))
                    width=(format!("{:.2}%", part(time.end) - part(time.start))) {
                    title { (words(span)) }
                    rect width="100%" height="100%" {}
                    text x="6" y="18" { (name) }
                }
            }
            @if day.contains(&page.now) {
                @let now = format!("{:.2}%", part(page.now));
                line.mark x1=(now) x2=(now) y1="0" y2="100%" { title { "Now" } }
            }
        }
    }
}

/// What the page's form says beside its settings.
pub fn amendments(form: &Query) -> Result<Vec<Amendment>, Failure> {
    let mut all = Vec::new();
    match form.get("add-schedule").map(str::trim).filter(|name| !name.is_empty()) {
        Some(name) => all.push(Amendment::AddSchedule(name.to_owned())),
        None if form.get("adding-schedule").is_some() => {
            return Err(Failure::bad_request("the new schedule has no name; give it one"));
        }
        None => {}
    }
    if let Some((place, order)) = form.number("raise-schedule")?.zip(form.get("order")) {
        let (mut names, place) = (from_json::<Vec<String>>(order)?, place as usize);
        let from = Some(names.join("\n"));
        if (1..names.len()).contains(&place) {
            names.swap(place - 1, place);
        }
        all.push(Amendment::Set(
            Holder::Schedules.key(ORDER),
            Change { from, to: Some(names.join("\n")) },
        ));
    }
    Ok(all)
}
