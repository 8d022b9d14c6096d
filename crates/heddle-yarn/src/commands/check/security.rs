//! The findings about keytabs, keystores and passwords.

use heddle_config::{Diagnostic, Review};

pub async fn findings(review: &Review) -> Vec<Diagnostic> {
    let Some(config) = &review.config else { return Vec::new() };
    let Some(failover) = &config.failover else {
        return heddle_server::findings(config, &[&config.addresses]).await;
    };
    // Unless the files say which manager this is, the keytab here may be that of any.
    let is_stated = review.properties.get("yarn.resourcemanager.ha.id").is_some();
    let managers = failover.managers.iter();
    let own = managers.filter(|(id, _)| !is_stated || failover.own_id.as_ref() == Some(id));
    let addresses: Vec<_> = own.map(|(_, addresses)| addresses).collect();
    heddle_server::findings(config, &addresses).await
}
