//! Tickets that are wrong, expired, replayed or large, and a KDC that is down.

use std::fs;
use std::time::Instant;

use heddle_gss::{Acceptor, Cause, Mechanism, Target};
use heddle_wire::class;
use heddle_wire::proto::common::RpcSaslProto;

use super::logins::initiation;
use super::relay::Raw;
use super::*;
use crate::harness::eventually;

/// The message in which a client presents its ticket for `server`.
fn presentation(login: &KerberosLogin, server: &str) -> RpcSaslProto {
    let context = login.initiator.initiate(Target::Principal(server), Mechanism::Kerberos);
    initiation("KERBEROS", "GSSAPI", context.unwrap().step(&[]).unwrap())
}

impl Secure {
    fn present(&self, message: &RpcSaslProto) -> Result<RpcSaslProto, CallError> {
        Raw::open(self.ports.client.address()).say(message)
    }

    /// Adds `lines` to a section of one of the realm's files.
    fn add_settings(&self, file: &str, after: &str, lines: &str) {
        let text = fs::read_to_string(self.path(file)).unwrap();
        assert!(text.contains(after));
        fs::write(self.path(file), text.replacen(after, &format!("{after}{lines}"), 1)).unwrap();
    }
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_wrong_or_replayed_ticket_is_refused_and_a_new_key_needs_no_restart() {
    let Some(site) = Secure::started("privacy", &[]) else { return };
    let alice = site.ticket("alice");
    let wrong = "the Kerberos ticket is wrong";
    assert_refused(site.present(&presentation(&alice, "nm/localhost")), class::SASL, wrong);
    for token in [&b"no ticket"[..], b"\x60\x80", b"NTLMSSP\0\x01\0\0\0"] {
        let outcome = site.present(&initiation("KERBEROS", "GSSAPI", token.to_vec()));
        assert_refused(outcome, class::SASL, wrong);
    }
    let message = presentation(&alice, "rm/localhost");
    site.present(&message).unwrap();
    assert_refused(site.present(&message), class::SASL, "is a replay");
    site.try_login(&alice).unwrap();

    site.kdc.kadmin("cpw -randkey rm/localhost").unwrap();
    let bob = site.ticket("bob");
    assert_refused(site.try_login(&bob), class::SASL, "keytab is up to date");
    let keytab = site.kdc.keytab("rm/localhost").unwrap();
    site.kdc.kadmin(&format!("ktadd -norandkey -k {} rm/localhost", keytab.display())).unwrap();
    site.try_login(&bob).unwrap();
    eventually("the audit line", || {
        fs::read_to_string(site.path("log")).unwrap().contains("is a replay").then_some(())
    });
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn an_expired_ticket_is_refused_and_one_from_a_keytab_is_fetched_again() {
    let Some(mut site) = Secure::new() else { return };
    site.add_settings("krb5.conf", "[libdefaults]\n", " clockskew = 4\n");
    site.configure("privacy", &[]);
    site.start();
    let keytab = site.kdc.keytab("alice").unwrap();
    site.kdc.kadmin("modprinc -maxlife 4s alice").unwrap();
    let service = login_with(Initiator::from_keytab(&keytab, "alice"));
    let mut connected = client(site.ports.client.address(), &service);
    // A busy machine may need a second try, as these tickets are so short.
    eventually("a login", || site.call(&mut connected, METRICS).ok());
    let (alice, token) = eventually("a ticket to present", || {
        let (alice, target) = (site.ticket("alice"), Target::Principal("rm/localhost"));
        let token = alice.initiator.initiate(target, Mechanism::Kerberos).ok()?.step(&[]).ok()?;
        Some((alice, token))
    });
    let issued = Instant::now();
    site.kdc.kadmin("modprinc -maxlife 1h alice").unwrap();
    eventually("its end, and that of the skew", || {
        (issued.elapsed().as_secs() > 4 + 4).then_some(())
    });

    let outcome = site.present(&initiation("KERBEROS", "GSSAPI", token));
    assert_refused(outcome, class::SASL, "has expired");
    assert_fails(site.try_login(&alice), "has expired");
    site.try_login(&service).unwrap();
    site.call(&mut connected, METRICS).unwrap();
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn those_who_have_tickets_go_on_while_the_kdc_is_down() {
    let Some(mut site) = Secure::started("privacy", &[]) else { return };
    let (alice, bob) = (site.ticket("alice"), site.ticket("bob"));
    let service = Initiator::from_keytab(&site.kdc.keytab("nm/localhost").unwrap(), "nm/localhost");
    site.try_login(&alice).unwrap();
    site.kdc.stop().unwrap();
    site.start();
    assert_fails(site.try_login(&bob), "no KDC can be reached");
    assert_eq!(service.principal().unwrap_err().cause(), Cause::KdcDown);
    site.try_login(&alice).unwrap();
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_ticket_may_be_as_large_as_active_directorys() {
    let Some(site) = Secure::started("privacy", &[]) else { return };
    // The KDC writes these into each ticket, where Active Directory lists the user's groups.
    let indicator = |number| format!("  spake_preauth_indicator = {number}{}\n", "x".repeat(1000));
    site.add_settings("kdc.conf", "TEST.LOCAL = {\n", &(0..60).map(indicator).collect::<String>());
    site.kdc.keytab("alice").unwrap();
    site.kdc.kadmin("modprinc +requires_preauth alice").unwrap();
    // The KDC looks at its file once a second at most.
    let alice = eventually("a large ticket", || {
        Some(site.ticket("alice"))
            .filter(|login| presentation(login, "rm/localhost").token().len() > 60_000)
    });
    site.try_login(&alice).unwrap();
    let endless = initiation("KERBEROS", "GSSAPI", vec![0; heddle_wire::MAX_TICKET_FRAME]);
    assert_refused(site.present(&endless), class::RPC_SERVER, "over the limit");
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn spnego_agrees_on_kerberos_with_any_principal_of_a_keytab() {
    let Some(site) = Secure::new() else { return };
    let keytab = site.kdc.keytab_of("web.keytab", &["HTTP/localhost", "HTTP/other"]).unwrap();
    let (acceptor, alice) = (Acceptor::from_keytab(&keytab, None).unwrap(), site.ticket("alice"));
    assert_eq!(alice.initiator.principal().unwrap(), "alice@TEST.LOCAL");
    for mechanism in [Mechanism::Spnego, Mechanism::Kerberos] {
        let mut client =
            alice.initiator.initiate(Target::Service("HTTP", "other"), mechanism).unwrap();
        let mut server = acceptor.accept(Mechanism::Spnego).unwrap();
        assert!(server.peer_name().is_err());
        let proof = server.step(&client.step(&[]).unwrap()).unwrap();
        client.step(&proof).unwrap();
        assert!(client.is_complete());
        assert_eq!(server.peer_name().unwrap(), "alice@TEST.LOCAL");
        assert_eq!(server.own_name().unwrap(), "HTTP/other@TEST.LOCAL");
    }
    let unknown = alice.initiator.initiate(Target::Principal("no/one"), Mechanism::Kerberos);
    assert_eq!(unknown.unwrap().step(&[]).unwrap_err().cause(), Cause::UnknownPrincipal);
}
