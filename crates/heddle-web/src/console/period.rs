//! The period, the user and the queue that a page of the history is about.

use heddle_config::when;
use heddle_history::{Grouping, UsageQuery};
use heddle_model::Timestamp;
use jiff::ToSpan;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::page::Page;
use super::{link, parts};
use crate::answer::Failure;
use crate::times;

/// Each with the days before today that it has.
const USUAL: [(&str, i64); 4] = [("Today", 0), ("7 days", 6), ("30 days", 29), ("A year", 364)];

#[derive(Clone)]
pub struct Period {
    pub since: i64,
    /// `None`: up to now.
    pub until: Option<i64>,
    pub user: Option<String>,
    pub queue: Option<String>,
    pub zone: (TimeZone, String),
}

fn day_before(page: &Page, zone: &TimeZone, days: i64) -> jiff::civil::Date {
    zone.to_datetime(when::to_jiff(page.now)).date().saturating_sub(days.days())
}

impl Period {
    pub fn of(page: &Page) -> Result<Period, Failure> {
        let (query, text) =
            (&page.context.query, |name| Some(page.param(name)).filter(|own| !own.is_empty()));
        let (zone, name) = times::zone(query)?;
        let usual =
            when::first_at(day_before(page, &zone, USUAL[1].1).into(), &zone).unwrap_or_default();
        let (since, until) =
            (times::time(query, "since")?.unwrap_or(usual.millis()), times::time(query, "until")?);
        if until.is_some_and(|until| until <= since) {
            return Err(Failure::bad_request(
                "Until must be after From; a date alone means the start of that day",
            ));
        }
        let full = |queue: &str| {
            if queue.split('.').next() == Some("root") {
                queue.to_owned()
            } else {
                format!("root.{queue}")
            }
        };
        Ok(Period {
            since,
            until,
            user: text("user").map(str::to_owned),
            queue: text("queue").map(full),
            zone: (zone, name.to_owned()),
        })
    }

    pub fn usage(&self, by: Grouping) -> UsageQuery {
        let Period { since, until, user, queue, zone } = self.clone();
        UsageQuery { since, until: until.unwrap_or(i64::MAX), by, zone: zone.1, user, queue }
    }

    pub fn label(&self, time: Timestamp) -> Markup {
        html! { (self.zone.0.to_datetime(when::to_jiff(time)).strftime("%-d %b %Y, %H:%M")) " " (self.zone.1) }
    }

    /// Another page about the same. It keeps the times as they were typed.
    pub fn link(&self, page: &Page, path: &str, more: &[(&str, &str)]) -> String {
        let times = ["since", "until", "zone"].map(|name| (name, page.param(name)));
        let own = [("user", &self.user), ("queue", &self.queue)]
            .map(|(name, own)| (name, own.as_deref().unwrap_or_default()));
        link::with(path, &[&times[..], &own, more].concat())
    }

    /// The fields of the times, for a form.
    pub fn fields(&self, page: &Page) -> Markup {
        let since = day_before(page, &self.zone.0, USUAL[1].1);
        html! {
            label { "From" input name="since" value=(page.param("since")) placeholder=(since) size="14"; }
            label { "Until" input name="until" value=(page.param("until")) placeholder="now" size="14"; }
            label { "Time zone" input name="zone" value=(page.param("zone")) placeholder="UTC" size="12"; }
        }
    }

    pub fn shortcuts(&self, page: &Page) -> Markup {
        html! {
            nav.tabs aria-label="Periods" {
                @for (name, days) in USUAL {
                    @let day = day_before(page, &self.zone.0, days);
                    @let is_shown = self.until.is_none() && when::first_at(day.into(), &self.zone.0).map(Timestamp::millis) == Some(self.since);
                    a href=(page.link(&[("since", &day.to_string()), ("until", "")])) aria-current=[is_shown.then_some("page")] { (name) }
                }
            }
        }
    }

    /// The form above a page that is about all users and queues.
    pub fn form(&self, page: &Page, more: Markup) -> Markup {
        let fields = html! {
            (self.fields(page)) (parts::text_filter(page, "user", "User")) (parts::text_filter(page, "queue", "Queue's path")) (more)
        };
        html! { (self.shortcuts(page)) (parts::filter_form(page, fields)) }
    }
}

/// Says so if the visitor is shown only a part.
pub fn partial_notice(is_whole: bool) -> Markup {
    html! {
        @if !is_whole {
            p.notice { "Only your own applications and those of the queues that you administer are counted. The others are hidden." }
        }
    }
}
