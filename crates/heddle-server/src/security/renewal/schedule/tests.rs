//! Stories in virtual time, against a server that behaves as a NameNode does.

use std::time::Duration;

use heddle_wire::DelegationId;

use super::*;

const SECOND: u64 = 1000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

const SETTINGS: RenewalSettings = RenewalSettings {
    always_cancels: false,
    kept_for_logs: Duration::ZERO,
    timeout: Duration::from_secs(60),
    retry_interval: Duration::from_secs(60),
    fresh_token_notice: None,
    largest_conf: 12_800,
};
const WITH_FRESH_TOKENS: RenewalSettings =
    RenewalSettings { fresh_token_notice: Some(Duration::from_millis(3 * HOUR)), ..SETTINGS };

fn app(number: u32) -> AppId {
    AppId { cluster: 1, number }
}

fn token(name: &str, issued: u64) -> Renewable {
    let (issued, max_date) = (Timestamp(issued), Timestamp(issued + 7 * DAY));
    Renewable {
        token: TokenProto { kind: "HDFS".into(), service: name.into(), ..Default::default() },
        kind: Kind::Hdfs,
        id: DelegationId { issued, max_date, ..Default::default() },
        user: "alice".into(),
        servers: None,
    }
}

fn tokens(names: &[&str]) -> AppTokens {
    AppTokens {
        user: "alice".into(),
        cancels_at_end: true,
        renewable: names.iter().map(|name| token(name, 0)).collect(),
        has_hdfs_token: !names.is_empty(),
        unsupported: Vec::new(),
    }
}

fn down() -> Option<Failure> {
    Some(Failure::Unavailable("connection refused".into()))
}

struct World {
    schedule: Schedule,
    now: u64,
    /// How the server fails, while it does. It never answers for the token `silent`, and always
    /// refuses the token `forged`.
    failure: Option<Failure>,
    renewals: Vec<u64>,
    fetches: Vec<u64>,
    cancelled: Vec<(u64, String)>,
    decisions: Vec<(u64, Result<(), String>)>,
    warnings: Vec<(u64, Vec<String>)>,
    on_nodes: Vec<String>,
}

impl World {
    fn new(settings: RenewalSettings) -> World {
        let (renewals, fetches, cancelled, decisions, warnings, on_nodes) = Default::default();
        let (schedule, now, failure) = (Schedule::new(settings), 0, None);
        World {
            schedule,
            now,
            failure,
            renewals,
            fetches,
            cancelled,
            decisions,
            warnings,
            on_nodes,
        }
    }

    fn submit(&mut self, number: u32, tokens: AppTokens) {
        self.schedule.submit(app(number), tokens, Timestamp(self.now));
        self.run_until(self.now);
    }

    fn end(&mut self, number: u32) {
        self.schedule.end(app(number), Timestamp(self.now));
        self.run_until(self.now);
    }

    fn run_until(&mut self, end: u64) {
        loop {
            let actions = self.schedule.poll(Timestamp(self.now));
            if actions.is_empty() {
                match self.schedule.next_deadline().filter(|next| next.0 <= end) {
                    Some(next) => self.now = next.0,
                    None => break self.now = end,
                }
            }
            actions.into_iter().for_each(|action| self.carry_out(action));
        }
    }

    fn carry_out(&mut self, action: Action) {
        let now = Timestamp(self.now);
        match action {
            Action::Renew { serial, token, .. } => {
                self.renewals.push(self.now);
                let failure = match &*token.token.service {
                    "silent" => return,
                    "forged" => Some(Failure::Refused("wrong password".into())),
                    _ => self.failure.clone(),
                };
                let expiry = token.id.max_date.min(Timestamp(self.now + DAY));
                self.schedule.renewed(serial, failure.map_or(Ok(expiry), Err), now);
            }
            Action::Fetch { app, serial, .. } => {
                self.fetches.push(self.now);
                let new = vec![token(&format!("fresh at {}", self.now), self.now)];
                self.schedule.fetched(
                    (app, serial),
                    self.failure.clone().map_or(Ok(new), Err),
                    now,
                );
            }
            Action::Cancel(token) => self.cancelled.push((self.now, token.token.service.clone())),
            Action::Decide(id, outcome) => {
                self.schedule.start(id, now);
                self.decisions.push((self.now, outcome));
            }
            Action::Warn(_, all) => {
                self.warnings.push((self.now, all.into_iter().map(|each| each.code).collect()));
            }
            Action::GiveToNodes(_, all) => {
                self.on_nodes = all.into_iter().map(|token| token.service).collect();
            }
        }
    }

    fn warnings(&self) -> Vec<(u64, String)> {
        self.warnings.iter().map(|(time, codes)| (*time, codes.join(" "))).collect()
    }

    fn assert_is_empty(&self) {
        let Schedule { apps, tokens, serials, timers, .. } = &self.schedule;
        assert_eq!((apps.len(), tokens.len(), serials.len(), timers.next()), (0, 0, 0, None));
    }
}

#[test]
fn a_token_is_renewed_at_nine_tenths_until_its_maximum_date_of_which_there_is_a_warning() {
    let mut world = World::new(SETTINGS);
    world.submit(1, tokens(&["a"]));
    assert_eq!(world.decisions, [(0, Ok(()))]);
    world.run_until(30 * DAY);
    assert_eq!(world.renewals, Vec::from_iter((0..8).map(|count| count * DAY * 9 / 10)));
    let expected = [(7 * DAY * 9 / 10, "token_ending".into()), (7 * DAY, "token_expired".into())];
    assert_eq!(world.warnings(), expected);
    assert_eq!(world.schedule.counts().expired, 1);
    world.end(1);
    assert_eq!(world.cancelled, []);
    world.assert_is_empty();
}

#[test]
fn a_renewal_is_tried_again_through_an_outage() {
    let mut world = World::new(SETTINGS);
    world.submit(1, tokens(&["a"]));
    world.failure = down();
    world.run_until(DAY - 10 * SECOND);
    assert_eq!(world.warnings(), [(DAY * 9 / 10, "token_not_renewed".into())]);
    assert_eq!(world.schedule.counts().failing, 1);
    assert!(world.renewals.len() < 170, "{}", world.renewals.len());
    world.failure = None;
    world.run_until(DAY);
    assert_eq!(world.warnings()[1].1, "");
    assert_eq!(world.schedule.counts().failing, 0);
}

#[test]
fn the_tries_stop_when_the_token_has_expired() {
    let mut world = World::new(SETTINGS);
    world.submit(1, tokens(&["a"]));
    world.failure = Some(Failure::Refused("unknown token".into()));
    world.run_until(30 * DAY);
    let last = *world.renewals.last().unwrap();
    assert!((DAY..DAY + SECOND).contains(&last), "{last}");
    assert_eq!(world.warnings()[1..], [(last, "token_expired".into())]);
}

#[test]
fn a_refusal_fails_a_submission_at_once_and_cancels_nothing() {
    let mut world = World::new(SETTINGS);
    world.submit(1, tokens(&["a", "silent", "forged"]));
    let why = "Failed to renew token: Kind: HDFS, Service: forged: wrong password";
    assert_eq!(world.decisions, [(0, Err(why.into()))]);
    assert_eq!(world.cancelled, []);
    world.assert_is_empty();
}

#[test]
fn a_submission_waits_for_a_server_that_is_down_but_not_for_ever() {
    let mut world = World::new(SETTINGS);
    world.failure = down();
    world.submit(1, tokens(&["a"]));
    world.submit(2, tokens(&["silent"]));
    world.submit(3, tokens(&[]));
    world.run_until(MINUTE);
    let failed =
        |why: &str| (MINUTE, Err(format!("Failed to renew token: Kind: HDFS, Service: {why}")));
    let late = failed("silent: its server gave no answer within 60s");
    assert_eq!(world.decisions, [(0, Ok(())), failed("a: connection refused"), late]);

    world.submit(4, tokens(&["a"]));
    world.run_until(MINUTE + 10 * SECOND);
    world.failure = None;
    world.run_until(2 * MINUTE);
    assert_eq!(world.decisions[3..], [(MINUTE + 15 * SECOND, Ok(()))]);
}

#[test]
fn a_shared_token_is_renewed_once_and_cancelled_after_its_last_application() {
    let mut world = World::new(SETTINGS);
    world.submit(1, tokens(&["a", "a"]));
    world.submit(2, AppTokens { cancels_at_end: false, ..tokens(&["a"]) });
    world.end(1);
    world.run_until(HOUR);
    assert_eq!((world.renewals.len(), world.decisions.len(), world.cancelled.len()), (1, 2, 0));
    world.end(2);
    assert_eq!(world.cancelled, [(HOUR, "a".into())]);
    world.assert_is_empty();
}

#[test]
fn the_first_applications_flag_keeps_a_token_unless_the_cluster_always_cancels() {
    for always_cancels in [false, true] {
        let mut world = World::new(RenewalSettings { always_cancels, ..SETTINGS });
        world.submit(1, AppTokens { cancels_at_end: false, ..tokens(&["a"]) });
        world.submit(2, tokens(&["a"]));
        world.end(1);
        world.end(2);
        assert_eq!(world.cancelled.len(), usize::from(always_cancels));
    }
}

#[test]
fn tokens_are_kept_while_nodes_aggregate_logs() {
    let kept_for_logs = Duration::from_millis(10 * MINUTE);
    let mut world = World::new(RenewalSettings { kept_for_logs, ..SETTINGS });
    world.submit(1, tokens(&["a"]));
    world.schedule.keep_alive(app(1), Timestamp(0));
    world.run_until(HOUR);
    world.end(1);
    world.run_until(HOUR + 9 * MINUTE);
    world.schedule.keep_alive(app(1), Timestamp(world.now));
    world.run_until(DAY);
    assert_eq!(world.cancelled, [(HOUR + 19 * MINUTE, "a".into())]);
}

#[test]
fn a_recovered_application_goes_on_whatever_becomes_of_its_tokens() {
    let mut world = World::new(SETTINGS);
    let unsupported = vec!["Kind: MR_DELEGATION_TOKEN".to_owned()];
    let tokens = AppTokens { unsupported, ..tokens(&["a", "forged"]) };
    world.schedule.recover(app(1), tokens, Timestamp(0));
    world.run_until(0);
    assert_eq!((&world.renewals[..], world.decisions.len()), (&[0, 0][..], 0));
    assert_eq!(world.warnings().pop().unwrap().1, "token_not_renewed token_kind_unsupported");
    world.end(1);
    world.assert_is_empty();
}

#[test]
fn nodes_get_a_fresh_token_before_each_maximum_date() {
    let mut world = World::new(WITH_FRESH_TOKENS);
    world.submit(1, tokens(&["a"]));
    world.run_until(15 * DAY);
    let period = 7 * DAY - 3 * HOUR;
    assert_eq!(world.fetches, [period, 2 * period]);
    let latest = format!("fresh at {}", 2 * period);
    assert_eq!(world.on_nodes, [&*latest]);
    world.end(1);
    assert_eq!((&world.cancelled[..], world.on_nodes.len()), (&[(15 * DAY, latest)][..], 0));
    world.assert_is_empty();
}

#[test]
fn a_submission_without_a_token_waits_for_a_fresh_one() {
    let mut world = World::new(WITH_FRESH_TOKENS);
    world.failure = down();
    world.submit(1, tokens(&[]));
    world.failure = None;
    world.run_until(MINUTE);
    assert_eq!(world.on_nodes, ["fresh at 1000"]);
    world.failure = Some(Failure::Refused("not a proxy user".into()));
    world.submit(2, tokens(&[]));
    let why = "Failed to get a token of HDFS for alice: not a proxy user";
    assert_eq!(world.decisions, [(SECOND, Ok(())), (MINUTE, Err(why.into()))]);
}

#[test]
fn recovery_past_the_maximum_date_fetches_until_it_succeeds() {
    let mut world = World::new(WITH_FRESH_TOKENS);
    (world.now, world.failure) = (8 * DAY, down());
    world.schedule.recover(app(1), tokens(&["a"]), Timestamp(world.now));
    world.run_until(8 * DAY + HOUR);
    assert_eq!(world.warnings().pop().unwrap().1, "token_expired token_not_fetched");
    world.failure = None;
    world.run_until(9 * DAY);
    assert_eq!((world.on_nodes.len(), &*world.warnings().pop().unwrap().1), (1, "token_expired"));
}
