//! A setting's controls. Each is sent with the value that it was shown with, which is the value that a
//! change of it is from. [`super::submit`] reads them in their order.

use heddle_config::edit::{FIRST_TIMEOUT, Holder, Key, SWITCHES, Values};
use heddle_model::QueuePath;
use heddle_model::settings::MONITOR_PREFIX;
use heddle_server::editing::Merged;
use maud::{Markup, html};
use serde::Serialize;

use super::changes;
use super::fields::{FAIR_PREEMPTABLE, Field, Kind};
use super::shape::Shape;
use crate::console::frame::EDITS_FORM;
use crate::console::page::Page;

const MOST_OTHERS: usize = 500;

/// The settings of a queue, of a schedule or of the cluster.
pub struct Scope<'a> {
    merged: &'a Merged,
    holder: Holder,
    /// Its own values, then those of each queue above it.
    layers: Vec<&'a Values>,
}

pub fn hidden(name: &str, value: &str) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// A browser changes the line ends of a field's value, and JSON has none.
pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it has only text")
}

/// Says so if the value that is shown is not in force, or is so only at times.
pub fn mark(merged: &Merged, key: &Key) -> Markup {
    html! {
        @if merged.changes().get(key).is_some() { span.badge.warn { "In your draft" } }
        @for (name, value) in merged.declared().schedules_that_set(key) {
            a.scheduled href="/cluster/schedules" { "Schedule " (name) " sets " (changes::value(key, Some(value))) }
        }
        @if let Some(edit) = merged.files().hand_edits().get(key) {
            span.by-hand {
                span.badge.warn { "Edited by hand" } " In force: " (changes::value(key, edit.from.as_deref()))
            }
        }
    }
}

impl<'a> Scope<'a> {
    pub fn of(merged: &'a Merged, holder: Holder) -> Scope<'a> {
        let declared = merged.declared();
        let layers = match &holder {
            Holder::Queue(path) => {
                let upward = std::iter::successors(Some(path.clone()), QueuePath::parent);
                upward.filter_map(|path| declared.queue(&path)).collect()
            }
            other => Vec::from_iter(declared.values(other)),
        };
        Scope { merged, holder, layers }
    }

    /// Comes before its fields.
    pub fn start(&self) -> Markup {
        hidden("holder", &json(&self.holder))
    }

    fn own(&self, name: &str) -> Option<&'a str> {
        self.layers.first()?.get(name).map(String::as_str)
    }

    pub fn mark(&self, name: &str) -> Markup {
        mark(self.merged, &self.holder.key(name))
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

    /// What comes before a setting's fields, and what they hold.
    pub fn opening(&self, name: &str, shape: Shape) -> (Markup, [String; 2]) {
        let own = self.own(name);
        let opening = html! {
            (hidden("name", name))
            @if own.is_some() { (hidden("from", &json(&own))) }
            @if shape != Shape::Line { (hidden("shape", shape.name())) }
        };
        (opening, shape.show(&self.holder.key(name), own))
    }

    /// A box alone, for a table.
    pub fn text_box(&self, name: &str, label: &str, hint: &str) -> Markup {
        let (opening, [value, _]) = self.opening(name, Shape::Line);
        html! {
            (opening)
            input name="value" value=(value) placeholder=(hint) aria-label=(label) data-setting=(name)
                spellcheck="false";
        }
    }

    /// A box with its mark, for a list of settings.
    pub fn marked_box(&self, name: &str, label: &str, hint: &str) -> Markup {
        html! { div.marked { (self.text_box(name, label, hint)) (self.mark(name)) } }
    }

    fn control(&self, field: &Field) -> Markup {
        let Field { name, label, kind, .. } = field;
        let shape = match kind {
            Kind::Text(_) | Kind::Choice(..) | Kind::Flag { .. } => Shape::Line,
            Kind::Shaped(shape) => *shape,
        };
        let (opening, [value, second]) = self.opening(name, shape);
        match *kind {
            Kind::Text(hint) => html! { label { (label) (self.text_box(name, label, hint)) } },
            Kind::Choice(unset, all) => {
                let odd = Some(&*value).filter(|value| !value.is_empty() && !all.contains(value));
                html! {
                    (opening)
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
                    (opening)
                    (hidden("shown", &(is_ticked == ticked).to_string()))
                    (hidden("value", &(!ticked).to_string()))
                    label.tick {
                        input type="checkbox" name="value" value=(ticked) checked[is_ticked]
                            data-setting=(name); (label)
                    }
                }
            }
            Kind::Shaped(Shape::Acl) => html! {
                (opening)
                b { (label) }
                div.pair {
                    label {
                        "Users" input name="value" value=(value) placeholder="ana, bo, or * for all"
                            data-setting=(name);
                    }
                    label { "Groups" input name="second" value=(second) placeholder="ops, etl"; }
                }
            },
            Kind::Shaped(Shape::Labels) => html! {
                (opening)
                label { (label) input name="value" value=(value) placeholder="as its parent" data-setting=(name); }
                label.tick {
                    input type="checkbox" name="second" value="none" checked[!second.is_empty()];
                    "No labels at all, while the box above is empty"
                }
            },
            Kind::Shaped(_) => html! {
                (opening)
                label { (label) textarea name="value" rows="6" spellcheck="false" data-setting=(name) { (value) } }
            },
        }
    }

    pub fn field(&self, field: &Field) -> Markup {
        let Field { name, help, kind, .. } = field;
        html! {
            div.field.whole[matches!(kind, Kind::Shaped(shape) if *shape != Shape::Labels)] {
                (self.control(field))
                (self.mark(name))
                @if !help.is_empty() { small { (help) } }
                @let tail = name.strip_prefix(MONITOR_PREFIX).map(|tail| format!("…{tail}"));
                small { code title=(name) { (tail.as_ref().unwrap_or(name)) } }
            }
        }
    }

    pub fn fields(&self, all: &[Field]) -> Markup {
        html! { div.fields { @for field in all { (self.field(field)) } } }
    }

    /// Every setting that has no field elsewhere, and a row for one more. The names start with `prefix`.
    pub fn others(&self, prefix: &str, has_field: impl Fn(&str) -> bool) -> Markup {
        let names = self.layers.iter().take(1).flat_map(|values| values.keys());
        let names =
            Vec::from_iter(names.filter(|name| name.starts_with(prefix) && !has_field(name)));
        html! {
            div.rows {
                @for name in names.iter().take(MOST_OTHERS) {
                    @let short = &name[prefix.len()..];
                    code { (short) } (self.marked_box(name, short, ""))
                }
                input name="name" placeholder="Another setting's name" aria-label="Another setting's name"
                    spellcheck="false";
                (hidden("before", prefix))
                input name="value" placeholder="Its value" aria-label="Its value" spellcheck="false";
            }
            @if names.len() > MOST_OTHERS { p.soft { (names.len() - MOST_OTHERS) " more are not shown." } }
            small { "Empty a setting to remove it. An ACL has its users, one space, and its groups." }
        }
    }
}

/// The cluster's switch. If `submits`, a change goes straight to the review.
pub fn switch(merged: &Merged, submits: bool) -> Markup {
    let declared = merged.declared();
    html! {
        div.field.whole {
            (hidden("preempted", &declared.preempts().to_string()))
            label.tick {
                input #preemption type="checkbox" name="preempts" value="true" checked[declared.preempts()]
                    data-submits[submits];
                "Preemption for the cluster"
            }
            @for name in SWITCHES { (mark(merged, &Holder::Cluster.key(name))) }
            small {
                "A queue under its share gets containers back from those over theirs. It needs no restart."
                @if declared.is_fair() && !declared.preempts() {
                    " Where no timeout is set, it starts with one of " (FIRST_TIMEOUT.1) " seconds."
                }
            }
        }
    }
}

/// A page has this one form, so that each of its buttons saves all that has been typed.
pub fn form(page: &Page, content: Markup) -> Markup {
    html! {
        form id=(EDITS_FORM) method="post" action="/cluster/edit" {
            (page.form_token()) (hidden("next", &page.link(&[("page", page.param("page"))])))
            fieldset disabled[page.editor.is_err()] {
                // Enter presses a form's first button, which must only save.
                button hidden {}
                (content)
            }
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
