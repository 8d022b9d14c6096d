//! A setting's controls. Each is sent with the value that it was shown with, so that only what the
//! editor changed becomes an edit. [`super::submit`] reads them in their order.

use heddle_config::edit::{Declared, FIRST_TIMEOUT, Values};
use heddle_model::QueuePath;
use heddle_model::settings::MONITOR_PREFIX;
use maud::{Markup, html};

use super::fields::{FAIR_PREEMPTABLE, Field, Kind};
use crate::console::page::Page;

const MOST_OTHERS: usize = 500;

/// A queue's settings, or the cluster's.
pub struct Scope<'a> {
    pub queue: Option<&'a QueuePath>,
    /// The queue's own values, then those of each queue above it.
    layers: Vec<&'a Values>,
}

fn hidden(name: &str, value: &str) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// The items of a list that has commas or line ends between them.
pub fn comma_list(text: &str) -> String {
    let items = text.split([',', '\n']).map(str::trim);
    items.filter(|item| !item.is_empty()).collect::<Vec<_>>().join(",")
}

/// Returns `value` as a browser would send it back from a one-line box.
fn one_line(value: &str) -> String {
    value.lines().map(str::trim).collect::<Vec<_>>().join(" ").trim().to_owned()
}

impl<'a> Scope<'a> {
    pub fn global(declared: &'a Declared) -> Scope<'a> {
        Scope { queue: None, layers: vec![&declared.global] }
    }

    pub fn of_queue(declared: &'a Declared, path: &'a QueuePath) -> Scope<'a> {
        let upward = std::iter::successors(Some(path.clone()), QueuePath::parent);
        Scope {
            queue: Some(path),
            layers: upward.filter_map(|path| declared.queue(&path)).collect(),
        }
    }

    /// Comes before its fields.
    pub fn start(&self) -> Markup {
        hidden("queue", self.queue.map_or("", QueuePath::as_str))
    }

    fn own(&self, name: &str) -> Option<&'a str> {
        self.layers.first()?.get(name).map(String::as_str)
    }

    pub fn is_ticked(&self, field: &Field) -> bool {
        let Kind::Flag { ticked, by_default } = field.kind else { return false };
        let stated = self.layers.iter().filter_map(|values| values.get(&field.name));
        let mut ticks = stated.map(|value| value.trim().eq_ignore_ascii_case("true") == ticked);
        if field.name == FAIR_PREEMPTABLE {
            ticks.all(|is_ticked| is_ticked)
        } else {
            ticks.next().unwrap_or(by_default)
        }
    }

    /// A box alone, for a table.
    pub fn text_box(&self, name: &str, label: &str, hint: &str) -> Markup {
        let value = one_line(self.own(name).unwrap_or_default());
        html! {
            (hidden("name", name)) (hidden("was", &value))
            input name="value" value=(value) placeholder=(hint) aria-label=(label) data-setting=(name)
                spellcheck="false";
        }
    }

    pub fn field(&self, field: &Field) -> Markup {
        let Field { name, label, help, kind } = field;
        let own = self.own(name);
        let start = |shape: &str, was: &str| {
            html! {
                (hidden("name", name)) (hidden("shape", shape)) (hidden("was", was))
            }
        };
        let control = match *kind {
            Kind::Text(hint) => html! { label { (label) (self.text_box(name, label, hint)) } },
            Kind::Choice(unset, all) => {
                let value = one_line(own.unwrap_or_default());
                let odd = Some(&*value).filter(|value| !value.is_empty() && !all.contains(value));
                html! {
                    (start("text", &value))
                    label { (label) select name="value" data-setting=(name) {
                        option value="" { "Not set: " (unset) }
                        @for one in all.iter().copied().chain(odd) {
                            option value=(one) selected[one == value] { (one) }
                        }
                    } }
                }
            }
            Kind::Flag { ticked, .. } => {
                let is_ticked = self.is_ticked(field);
                html! {
                    (start("flag", &(is_ticked == ticked).to_string()))
                    (hidden("value", &(!ticked).to_string()))
                    label.tick {
                        input type="checkbox" name="value" value=(ticked) checked[is_ticked]
                            data-setting=(name); (label)
                    }
                }
            }
            Kind::Acl => {
                let is_root = self.queue.is_some_and(|path| path.parent().is_none());
                let list = own.unwrap_or(if is_root { "*" } else { "" });
                let (users, groups) = list.split_once(' ').unwrap_or((list, ""));
                let [users, groups] = [users, groups].map(comma_list);
                html! {
                    (start("acl", &format!("{users} {groups}")))
                    b { (label) }
                    div.pair {
                        label {
                            "Users" input name="value" value=(users) placeholder="ana, bo, or * for all"
                                data-setting=(name);
                        }
                        label { "Groups" input name="groups" value=(groups) placeholder="ops, etl"; }
                    }
                }
            }
            Kind::List | Kind::Long => {
                let (text, is_list) = (own.unwrap_or_default().trim(), matches!(kind, Kind::List));
                let text = if is_list {
                    text.split(',').map(str::trim).collect::<Vec<_>>().join("\n")
                } else {
                    text.to_owned()
                };
                html! {
                    (start(if is_list { "list" } else { "text" }, &text))
                    label {
                        (label) textarea name="value" rows="6" spellcheck="false"
                            data-setting=(name) { (text) }
                    }
                }
            }
        };
        html! {
            div.field.whole[matches!(kind, Kind::Acl | Kind::List | Kind::Long)] {
                (control)
                @if !help.is_empty() { small { (help) } }
                @let tail = name.strip_prefix(MONITOR_PREFIX).map(|tail| format!("…{tail}"));
                small { code title=(name) { (tail.as_ref().unwrap_or(name)) } }
            }
        }
    }

    pub fn fields(&self, all: &[Field]) -> Markup {
        html! { div.fields { @for field in all { (self.field(field)) } } }
    }

    /// Every setting that has no field elsewhere, and a row for one more.
    pub fn others(&self, has_field: impl Fn(&str) -> bool) -> Markup {
        let names = self.layers.iter().take(1).flat_map(|values| values.keys());
        let names: Vec<&String> = names.filter(|name| !has_field(name)).collect();
        html! {
            p.soft { "Settings by their names in the file. Empty one to remove it." }
            div.rows {
                @for name in names.iter().take(MOST_OTHERS) {
                    code { (name) } (self.text_box(name, name, ""))
                }
                input name="name" placeholder="Another setting's name" aria-label="Another setting's name"
                    spellcheck="false";
                input name="value" placeholder="Its value" aria-label="Its value" spellcheck="false";
            }
            @if names.len() > MOST_OTHERS { p.soft { (names.len() - MOST_OTHERS) " more are not shown." } }
        }
    }
}

/// The cluster's switch. If `submits`, a change goes straight to the review.
pub fn switch(declared: &Declared, submits: bool) -> Markup {
    html! {
        div.field.whole {
            (hidden("preempted", &declared.preempts.to_string()))
            label.tick {
                input #preemption type="checkbox" name="preempts" value="true" checked[declared.preempts]
                    data-submits[submits];
                "Preemption for the cluster"
            }
            small {
                "A queue under its share gets containers back from those over theirs. It needs no restart."
                @if declared.is_fair && !declared.preempts {
                    " Where no timeout is set, it starts with one of " (FIRST_TIMEOUT.1) " seconds."
                }
            }
        }
    }
}

/// A form that adds to the draft, and then comes back to this page.
pub fn form(page: &Page, action: &str, content: Markup) -> Markup {
    html! {
        form method="post" action=(action) {
            (page.form_token()) (hidden("next", &page.link(&[("page", page.param("page"))])))
            fieldset disabled[page.editor.is_err()] { (content) }
        }
    }
}

pub fn save_buttons(more: Markup) -> Markup {
    html! {
        div.actions {
            button.primary name="review" value="true" { "Save and review" }
            button { "Save to draft" }
            (more)
        }
    }
}
