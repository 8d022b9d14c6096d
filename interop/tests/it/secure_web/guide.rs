//! The guide to a secure cluster, and the metrics that only such a cluster has.

use heddle_interop::*;

use super::site::*;
use crate::guides::Operator;

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn the_guide_logs_in_over_rpc_and_the_web_and_prometheus_needs_no_ticket() {
    let realm = tempfile::tempdir().unwrap();
    let kdc = Kdc::start(realm.path()).unwrap();
    let mut site = Site::new().with_kerberos(&kdc).with_spnego(&kdc).with_https();
    site.set(&[("hadoop.http.authentication.kerberos.endpoint.whitelist", "/health,/prometheus")]);
    let (_server, mut operator) = (site.serve(), Operator::new(site.dir.path(), &site.ports));
    kdc.env().into_iter().for_each(|(name, value)| operator.export(name, value));
    operator.export("KRB5CCNAME", site.path("tickets"));
    operator.export("CURL_CA_BUNDLE", &site.keys.as_ref().unwrap().pem);
    let keytab = kdc.keytab("ana").unwrap();
    operator.replace("kinit ana", format!("kinit -kt {} ana", keytab.display()));
    operator.replace("CORP.EXAMPLE", Kdc::REALM);
    operator.replace("rm.corp.example:8090", site.address());
    let printed = operator.follow("docs/guides/secure-cluster.md");
    assert!(printed.contains("DIAGNOSTICS") && printed.contains("clusterInfo"), "{printed}");

    let metrics = site.curl(&site.env, "GET /prometheus", &[]);
    let manual = include_str!("../../../../docs/metrics.md");
    let section = manual.split("\n#").find(|own| own.starts_with("## With Kerberos")).unwrap();
    let cells = section.lines().filter_map(|row| row.strip_prefix("| `")?.split('|').next());
    let names = Vec::from_iter(cells.flat_map(|cell| cell.split('`').step_by(2)));
    let names = Vec::from_iter(names.into_iter().filter(|name| !name.trim().is_empty()));
    assert!(names.contains(&"certificate_expiry_time_seconds"), "{names:?}");
    names.iter().for_each(|name| metrics.assert(200, &format!("# TYPE heddle_{name} ")));
}
