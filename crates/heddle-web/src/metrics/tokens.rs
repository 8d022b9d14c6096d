//! How delegation tokens stand, on a cluster with Kerberos.

use heddle_server::TokenCounts;

use super::bean::Bean;
use super::metric::{Metric, attributes, metrics};
use crate::Site;

pub struct Tokens {
    issued: usize,
    of_apps: TokenCounts,
}

pub const METRICS: &[Metric<Tokens>] = metrics! {
    /// Delegation tokens that the manager has issued, and that are still valid.
    issued_tokens: Number("IssuedTokens", 1.0, |own| own.issued as i64),
    /// Applications' delegation tokens that the manager renews.
    app_tokens: Number("AppTokens", 1.0, |own| own.of_apps.tokens as i64),
    /// Applications' tokens whose last renewal failed, that are near their maximum date, that have
    /// expired, or that are of a kind that Heddle cannot renew.
    app_tokens_at_risk: By("state", &[
        ("failing", "AppTokensFailing", |own| own.of_apps.failing as u64),
        ("ending", "AppTokensEnding", |own| own.of_apps.ending as u64),
        ("expired", "AppTokensExpired", |own| own.of_apps.expired as u64),
        ("unsupported", "AppTokensUnsupported", |own| own.of_apps.unsupported as u64),
    ]),
    /// Renewals of applications' tokens, by result.
    token_renewals_total: By("result", &[
        ("renewed", "Renewals", |own| own.of_apps.renewals),
        ("failed", "FailedRenewals", |own| own.of_apps.failed_renewals),
    ]),
};

impl Tokens {
    pub fn of(site: &Site) -> Option<Tokens> {
        let of_apps = site.server.token_counts()?;
        Some(Tokens { issued: site.server.delegation_tokens.count(), of_apps })
    }
}

pub fn bean(site: &Site) -> Option<Bean> {
    Some(Bean::tagged("HeddleTokens", &site.hostname, attributes(METRICS, &Tokens::of(site)?)))
}
