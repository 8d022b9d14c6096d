use crate::{GroupName, Origin, UserName};

/// The rules that choose an application's queue.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    /// The first to place or reject wins. If none does, the submitted name stands.
    pub rules: Vec<PlacementRule>,
    /// Whether the rules also apply to an application that names a queue other than `default`.
    pub overrides_choice: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PlacementRule {
    pub matches: RuleMatch,
    pub action: RuleAction,
    /// The rule as the operator would know it, such as `u:%user:%primary_group`.
    pub text: String,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleMatch {
    Everyone,
    User(UserName),
    /// Any of the user's groups.
    Group(GroupName),
    AppName(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleAction {
    /// `target` is a queue name whose dot-separated components may be `%user`, `%primary_group`,
    /// `%secondary_group`, `%application`, `%specified` or `%default`.
    Place {
        target: String,
        create: bool,
        fallback: RuleFallback,
    },
    Reject,
    /// Changes `%default` for the later rules.
    SetDefault(String),
}

/// What happens when a rule's target cannot take the application.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleFallback {
    Skip,
    PlaceDefault,
    Reject,
}
