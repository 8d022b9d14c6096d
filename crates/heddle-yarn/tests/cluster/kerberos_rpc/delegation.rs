//! The manager's own delegation tokens.

use std::time::Duration;

use heddle_interop::wait_for;
use heddle_wire::class;
use heddle_wire::proto::common::*;

use super::*;

const LIMIT: Duration = Duration::from_secs(120);

impl Secure {
    pub(super) fn client_of(&self, principal: &str) -> Client {
        client(self.ports.client.address(), &self.ticket(principal))
    }

    pub(super) fn issue(&self, owner: &mut Client, renewer: &str) -> TokenProto {
        let request = GetDelegationTokenRequestProto { renewer: renewer.to_owned() };
        self.call(owner, request).unwrap().token.unwrap()
    }

    pub(super) fn try_token(&self, token: &TokenProto) -> Result<(), CallError> {
        let holder = Client::new(self.ports.client.address(), Login::Token(token.clone()));
        self.call(&mut holder.with_protection(&Protection::ALL), METRICS).map(drop)
    }
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_token_outlives_a_crash_and_a_cancelled_one_stays_cancelled() {
    let Some(mut site) = Secure::started("privacy", &[]) else { return };
    let mut alice = site.client_of("alice");
    let (kept, cancelled) = (site.issue(&mut alice, "bob"), site.issue(&mut alice, ""));
    let renew = |token: &TokenProto| RenewDelegationTokenRequestProto { token: token.clone() };
    let mut manager = site.client_of("rm/localhost");
    site.call(&mut manager, renew(&kept)).unwrap();
    assert_refused(
        site.call(&mut manager, renew(&cancelled)),
        class::YARN,
        "AccessControlException",
    );
    site.call(&mut alice, CancelDelegationTokenRequestProto { token: cancelled.clone() }).unwrap();

    site.server.as_mut().unwrap().process().kill().unwrap();
    site.start();
    site.try_token(&kept).unwrap();
    assert_refused(site.try_token(&cancelled), class::INVALID_TOKEN, "cancelled");
    let garbled = TokenProto { identifier: vec![0xff; 9], ..kept.clone() };
    assert_refused(site.try_token(&garbled), class::INVALID_TOKEN, "no delegation token");
    assert!(site.try_token(&TokenProto { password: vec![0; 20], ..kept.clone() }).is_err());
    assert!(!std::fs::read_to_string(site.path("log")).unwrap().contains(&kept.to_text()));
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn an_expired_token_is_refused() {
    let settings = [("yarn.resourcemanager.delegation.token.max-lifetime", "1")];
    let Some(site) = Secure::started("authentication", &settings) else { return };
    let token = site.issue(&mut site.client_of("alice"), "bob");
    let refusal = wait_for("the expiry", LIMIT, || Ok(site.try_token(&token).err())).unwrap();
    assert_refused(Err::<(), _>(refusal), class::INVALID_TOKEN, "expired at");
    let renewal = site.call(&mut site.client_of("bob"), RenewDelegationTokenRequestProto { token });
    assert_refused(renewal, class::YARN, "InvalidToken: delegation token 1 expired at");
}
