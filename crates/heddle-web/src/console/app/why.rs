//! Why an application waits, as `heddle explain` tells it.

use heddle_model::{Explanation, Holder, Obstacle, ResourceTypes, Resources, WaitingRequest};
use maud::{Markup, html};

use crate::console::page::Page;
use crate::console::{link, parts, words};

pub fn panel(page: &Page, explanation: &Explanation) -> Markup {
    let types = page.context.types();
    html! {
        section #why.card.why {
            h2 { "Why it is waiting" }
            p.lead { (explanation.summary) }
            @if let Some(waited) = explanation.waited {
                p.soft {
                    "It has waited " (words::duration(waited)) "."
                    @if !explanation.holds.is_zero() {
                        " It holds " (holding(&explanation.holds, &explanation.master, types)) "."
                    }
                }
            }
            @for wait in &explanation.waits {
                @if let Some(request) = &wait.request { h3 { (heading(request, types)) } }
                dl.reasons {
                    @for (index, own) in wait.obstacles.iter().enumerate() {
                        (obstacle(if index == 0 { "Because" } else { "Also" }, own, types))
                    }
                    @if let Some(own) = &wait.preemption { (obstacle("Preemption", own, types)) }
                    @if let Some(outlook) = &wait.outlook { dt { "Outlook" } dd { p { (outlook.text) } } }
                }
            }
            @if explanation.more_requests > 0 {
                p.soft { "Lower-priority requests also waiting: " (explanation.more_requests) }
            }
            @if explanation.advises_settings() {
                p.actions {
                    a.button href="/cluster/pools" { "Edit queues" }
                    a.button href=(link::queue(&explanation.queue.path_or_root())) { "See its queue" }
                }
            }
        }
    }
}

fn heading(request: &WaitingRequest, types: &ResourceTypes) -> Markup {
    let WaitingRequest { key, count, size, label, is_master, .. } = request;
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
            @for (index, remedy) in own.fixes().enumerate() {
                p.fix {
                    b { (if index == 0 { "Fix" } else { "Or" }) }
                    span {
                        (parts::prose(&remedy.text))
                        @if let Some(result) = &remedy.result { br; span.soft { "Result: " (result.text) } }
                    }
                }
            }
        }
    }
}

fn holding(amount: &Resources, master: &Resources, types: &ResourceTypes) -> String {
    words::resources(types, amount).to_string() + &heddle_model::words::master_part(amount, master)
}

fn holder(holder: &Holder, types: &ResourceTypes) -> Markup {
    let has = |amount: Option<&Resources>| {
        amount.map_or(String::new(), |has| format!(": {}", words::resources(types, has)))
    };
    html! {
        @match holder {
            Holder::Queue { path, amount, share } => {
                (parts::queue(path)) (has(Some(amount))) " (its share is " (words::memory(share.memory)) ")"
            }
            Holder::App { id, user, queue, holding: own } => {
                (parts::app(*id)) " of " (user) " in " (queue)
                @if let Some(own) = own {
                    ", for " (words::duration(own.held)) ": " (holding(&own.amount, &own.master, types))
                }
            }
            Holder::Others { apps, amount } => {
                (words::count(apps, "other application")) (has(amount.as_ref()))
            }
        }
    }
}
