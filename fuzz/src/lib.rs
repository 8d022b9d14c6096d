//! Each target gives any bytes to a parser, and what that makes of them to its user. None may panic.

mod rpc;
mod settings;

use heddle_wire::Credentials;
use heddle_wire::sasl::{Challenge, Response};

pub struct Target {
    pub name: &'static str,
    /// True if the input was valid.
    pub run: fn(&[u8]) -> bool,
    /// Valid inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 5] = [
    Target { name: "rpc", run: rpc::run, seeds: rpc::seeds },
    Target { name: "sasl", run: sasl, seeds: sasl_seeds },
    Target { name: "credentials", run: credentials, seeds: credentials_seeds },
    Target { name: "amounts", run: settings::amounts_and_acls, seeds: settings::amount_seeds },
    Target { name: "rules", run: settings::rules, seeds: settings::rule_seeds },
];

thread_local! {
    /// One for all runs, since a response is valid only with its challenge's nonce.
    static CHALLENGE: Challenge = Challenge::fresh();
}

fn sasl(input: &[u8]) -> bool {
    let as_challenge =
        Response::to(input, b"id", b"password").map(|response| response.check_server(input));
    let as_response = CHALLENGE
        .with(Challenge::clone)
        .read_response(input)
        .map(|response| response.check(b"password"));
    as_challenge.is_ok() || as_response.is_ok()
}

fn sasl_seeds() -> Vec<Vec<u8>> {
    let challenge = CHALLENGE.with(Challenge::message);
    let response = Response::to(&challenge, b"id", b"password").map(|response| response.message);
    response.into_iter().chain([challenge]).collect()
}

fn credentials(input: &[u8]) -> bool {
    let Ok(read) = Credentials::decode(input) else { return false };
    assert_eq!(Credentials::decode(&read.encode()).ok(), Some(read));
    true
}

fn credentials_seeds() -> Vec<Vec<u8>> {
    let secrets = [("key".to_owned(), vec![1; 200])].into_iter().collect();
    let token = b"HDTS\0\x01\x01a\x01i\x01p\x01k\x01s\0".to_vec();
    vec![Credentials { secrets, ..Credentials::default() }.encode(), token, b"HDTS\x01\0".to_vec()]
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_seed_is_valid_and_no_part_of_one_panics() {
        for target in super::TARGETS {
            for seed in (target.seeds)() {
                assert!((target.run)(&seed), "{}: {}", target.name, String::from_utf8_lossy(&seed));
                (0..seed.len()).step_by(7).for_each(|length| _ = (target.run)(&seed[..length]));
            }
        }
    }
}
