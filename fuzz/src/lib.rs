//! Each target gives any bytes to a parser, and what that makes of them to its user. None may panic.

mod rpc;
mod sasl;
mod settings;
mod site_files;
mod tokens;
mod web;

use heddle_wire::Credentials;

pub struct Target {
    pub name: &'static str,
    /// True if the input was valid.
    pub run: fn(&[u8]) -> bool,
    /// Valid inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 13] = [
    Target { name: "rpc", run: rpc::run, seeds: rpc::seeds },
    Target { name: "sasl", run: sasl::digest, seeds: sasl::digest_seeds },
    Target { name: "sasl-layer", run: sasl::layer, seeds: sasl::layer_seeds },
    Target { name: "sasl-exchange", run: sasl::exchange, seeds: sasl::exchange_seeds },
    Target { name: "principal", run: sasl::server_principal, seeds: sasl::server_principal_seeds },
    Target { name: "credentials", run: credentials, seeds: credentials_seeds },
    Target { name: "keystore", run: web::keystore, seeds: web::keystore_seeds },
    Target { name: "cookie", run: web::cookie, seeds: web::cookie_seeds },
    Target { name: "token", run: tokens::token, seeds: tokens::token_seeds },
    Target { name: "token-route", run: tokens::route, seeds: tokens::route_seeds },
    Target { name: "amounts", run: settings::amounts_and_acls, seeds: settings::amount_seeds },
    Target { name: "rules", run: settings::rules, seeds: settings::rule_seeds },
    Target { name: "site-files", run: site_files::run, seeds: site_files::seeds },
];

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
