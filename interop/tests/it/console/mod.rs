//! The console among real neighbours: a standby, nginx, Spark, and Hadoop's own servers.

mod gateway;
mod interleaving;
mod jobs;
mod settings;

use heddle_interop::{Visitor, Web, output_of};

use crate::real::Site;

/// `data` is the name of the manager's data directory in the site's.
fn signed_in(site: &Site, data: &str, web: Web, user: &str) -> Visitor {
    let mut sign_in = site.heddle(&["sign-in", "--token", "--user", user, "--data"]);
    Visitor::with_token(web, &output_of(sign_in.arg(site.path(data))).unwrap())
}
