//! The REST API and the web proxy.

use heddle_model::UserName;

use crate::reader::Reader;
use crate::{Address, addresses};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WebSettings {
    /// Who a request without `user.name` is from. `None`: it is refused.
    pub anonymous: Option<UserName>,
    pub takes_submissions: bool,
    /// Hadoop's standalone web proxy, if the cluster has one.
    pub proxy: Option<Address>,
}

pub(crate) fn read(reader: &Reader) -> WebSettings {
    const PROXY: &str = "yarn.web-proxy.address";
    let anonymous = reader
        .trimmed("hadoop.http.staticuser.user")
        .map_or("dr.who".into(), |name| name.value.into());
    let proxy = reader.trimmed(PROXY).and_then(|_| addresses::address(reader, PROXY, PROXY, 9099));
    WebSettings {
        anonymous: reader
            .flag("hadoop.http.authentication.simple.anonymous.allowed", true)
            .then_some(anonymous),
        takes_submissions: reader.flag("yarn.webapp.enable-rest-app-submissions", true),
        proxy: proxy.map(|proxy| proxy.value),
    }
}
