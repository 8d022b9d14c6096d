//! How delegation tokens stand, on a cluster with Kerberos.

use super::bean::Bean;
use crate::Site;
use crate::response_body::object;

pub fn bean(site: &Site) -> Option<Bean> {
    let counts = site.server.token_counts()?;
    let attributes = object! {
        "tag.Context": "yarn",
        "tag.Hostname": &site.hostname,
        "IssuedTokens": site.server.delegation_tokens.count(),
        "AppTokens": counts.tokens,
        "AppTokensFailing": counts.failing,
        "AppTokensEnding": counts.ending,
        "AppTokensExpired": counts.expired,
        "AppTokensUnsupported": counts.unsupported,
        "Renewals": counts.renewals,
        "FailedRenewals": counts.failed_renewals,
    };
    Some(Bean::of_manager("HeddleTokens", Vec::new(), attributes))
}
