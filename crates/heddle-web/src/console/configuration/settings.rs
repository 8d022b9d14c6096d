//! The settings of the whole cluster: defaults, placement, and users' limits.

use heddle_config::edit::{Holder, RULES};
use heddle_model::settings::{FAIR_PREFIX, MONITOR_SWITCH};
use maud::html;

use super::controls::{self, Scope};
use super::{fields, heading, rules, show_merged};
use crate::console::page::{Page, Shown};
use crate::console::parts::{self, Search};

const USERS_A_PAGE: usize = 100;

fn limited_user<'a>(name: &'a str, [before, after]: &[String; 2]) -> Option<&'a str> {
    name.strip_prefix(before)?.strip_suffix(after)
}

pub async fn defaults(page: Page) -> Shown {
    show_merged(page, "Default settings", |page, merged| {
        let declared = merged.declared();
        let (scope, groups) =
            (Scope::of(merged, Holder::Cluster), fields::of_defaults(declared.is_fair()));
        let (placement, (users, around)) =
            (fields::of_placement(declared.is_fair()), fields::of_user_limits(declared.is_fair()));
        let has_field = |name: &str| {
            let mut all = groups.iter().flat_map(|(.., all)| all).chain(&placement).chain([&users]);
            all.any(|field| field.name == name)
                || [RULES, MONITOR_SWITCH].contains(&name)
                || name.strip_prefix(FAIR_PREFIX) == Some("preemption")
                || limited_user(name, &around).is_some()
        };
        Ok(html! {
            (heading(page, merged))
            (controls::form(page, html! {
                (scope.start())
                @for (id, title, all) in &groups {
                    section.card {
                        h2 { (title) }
                        @if *id == "preemption" { (controls::switch(merged, false)) }
                        (scope.fields(all))
                    }
                }
                section.card { h2 { "Other" } (scope.others("", has_field)) }
                (controls::save_buttons(html! {}))
            }))
        })
    })
    .await
}

pub async fn placement(page: Page) -> Shown {
    show_merged(page, "Placement", |page, merged| {
        let declared = merged.declared();
        let (scope, is_fair) = (Scope::of(merged, Holder::Cluster), declared.is_fair());
        Ok(html! {
            (heading(page, merged))
            (controls::form(page, html! {
                (scope.start())
                @if is_fair { (rules::card(merged)?) }
                @if !declared.global().contains_key(RULES) {
                    section.card {
                        h2 { (if is_fair { "While there are no rules" } else { "Mappings" }) }
                        (scope.fields(&fields::of_placement(is_fair)))
                    }
                }
                (controls::save_buttons(html! {}))
            }))
        })
    })
    .await
}

pub async fn user_limits(page: Page) -> Shown {
    show_merged(page, "User limits", |page, merged| {
        let declared = merged.declared();
        let (scope, search) = (Scope::of(merged, Holder::Cluster), Search::of(page));
        let (everyone, around) = fields::of_user_limits(declared.is_fair());
        let users = declared.global().keys().filter_map(|name| Some((name, limited_user(name, &around)?)));
        let users: Vec<_> = users.filter(|(_, user)| search.finds(|| (*user).to_owned())).collect();
        let (shown, pager) = parts::paged(page, &users, USERS_A_PAGE);
        Ok(html! {
            (heading(page, merged))
            @if users.len() > 15 || !search.is_empty() {
                (parts::filters(page, "Part of a user's name", html! {}))
            }
            section.card {
                h2 { "Applications that one user may run at once" }
                p.soft { "Over all queues. The rest wait. Empty a limit to remove it." }
                (controls::form(page, html! {
                (scope.start())
                    div.rows.short {
                        b { (everyone.label) } (scope.marked_box(&everyone.name, &everyone.label, "no limit"))
                        @for (name, user) in shown {
                            span { (user) } (scope.marked_box(name, &format!("Limit of {user}"), ""))
                        }
                        input name="name" placeholder="Another user" aria-label="Another user"
                            spellcheck="false";
                        input type="hidden" name="before" value=(around[0]);
                        input type="hidden" name="after" value=(around[1]);
                        input name="value" placeholder="Their limit" aria-label="Their limit";
                    }
                    (controls::save_buttons(html! {}))
                }))
                (pager)
            }
        })
    })
    .await
}
