//! Why an application waits, as `heddle explain` tells it.

use heddle_model::{Explanation, Holder, Obstacle, ResourceTypes, Resources, WaitingRequest};
use maud::{Markup, html};

use super::page::Page;
use super::{link, parts, words};

pub fn panel(page: &Page, explanation: &Explanation) -> Markup {
    let types = page.context.types();
    let notes =
        explanation.waits.iter().flat_map(|wait| wait.obstacles.iter().chain(&wait.preemption));
    let has_settings =
        notes.flat_map(|note| &note.remedies).any(|remedy| !remedy.changes.is_empty());
    html! {
        section #why.card.why {
            h2 { "Why it is waiting" }
            p.lead { (explanation.summary) }
            @for wait in &explanation.waits {
                @if let Some(request) = &wait.request { h3 { (heading(request, types)) } }
                dl.reasons {
                    @for (index, own) in wait.obstacles.iter().enumerate() {
                        (obstacle(if index == 0 { "Because" } else { "Also" }, own, types))
                    }
                    @if let Some(own) = &wait.preemption { (obstacle("Preemption", own, types)) }
                }
            }
            @if explanation.more_requests > 0 {
                p.soft { "Less urgent requests that wait too: " (explanation.more_requests) }
            }
            @if has_settings {
                p.actions {
                    a.button href="/cluster/pools" { "Edit queues" }
                    a.button href=(link::queue(&explanation.queue.path_or_root())) { "See its queue" }
                }
            }
        }
    }
}

fn heading(request: &WaitingRequest, types: &ResourceTypes) -> Markup {
    let WaitingRequest { key, count, size, label, is_master } = request;
    html! {
        @if *is_master { "Its AM" } @else { (words::count(count, "container")) }
        " of " (words::resources(types, size))
        @if !label.is_default() { ", with label " (label) }
        @if !is_master { span.soft { " · request " (key.id) ", priority " (key.priority) } }
    }
}

fn obstacle(title: &str, own: &Obstacle, types: &ResourceTypes) -> Markup {
    html! {
        dt { (title) }
        dd {
            p { (parts::prose(&own.text)) }
            @if let Some(until) = own.until { p.soft { "Until " (parts::time(until)) } }
            @if let Some(setting) = &own.setting { p.soft { "Setting: " code { (setting) } } }
            @if !own.holders.is_empty() {
                p.soft { "Held by:" }
                ul { @for each in &own.holders { li { (holder(each, types)) } } }
            }
            @for (index, remedy) in own.remedies.iter().enumerate() {
                p.fix {
                    b { (if index == 0 { "Fix" } else { "Or" }) } span { (parts::prose(&remedy.text)) }
                }
            }
        }
    }
}

fn holder(holder: &Holder, types: &ResourceTypes) -> Markup {
    let has = |amount: Option<&Resources>| {
        amount.map_or(String::new(), |has| format!(": {}", words::resources(types, has)))
    };
    html! {
        @match holder {
            Holder::Queue { path, amount, share } => {
                (parts::queue(path)) ", whose share is " (words::memory(share.memory)) (has(Some(amount)))
            }
            Holder::App { id, user, queue, amount } => {
                (parts::app(*id)) " of " (user) " in " (queue) (has(amount.as_ref()))
            }
            Holder::Others { apps, amount } => {
                (words::count(apps, "other application")) (has(amount.as_ref()))
            }
        }
    }
}
