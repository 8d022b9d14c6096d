//! Who is let in once they have proved who they are.

use heddle_interop::Port;
use heddle_wire::class;
use heddle_wire::proto::common::{GetServiceStatusRequestProto, HaServiceStateProto};

use super::*;

const CLIENTS: &str = "security.applicationclient.protocol";

impl Secure {
    fn write_policy(&self, policy: &[(String, &str)]) {
        write_site(&self.path("conf/hadoop-policy.xml"), policy).unwrap();
    }

    fn refresh_acls(&self, login: &KerberosLogin) -> Result<(), CallError> {
        let mut admin = client(self.ports.admin.address(), login);
        self.call(&mut admin, RefreshServiceAclsRequestProto {}).map(drop)
    }
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn the_policy_decides_by_user_group_and_host_and_is_refreshed() {
    let groups = ("hadoop.user.group.static.mapping.overrides", "alice=staff;bob=guests;ops=");
    let Some(site) = Secure::started("authentication", &[groups]) else { return };
    let [alice, bob, ops] = ["alice", "bob", "ops"].map(|name| site.ticket(name));
    let key = |suffix: &str| format!("{CLIENTS}.{suffix}");
    for (policy, words) in [
        ((key("acl"), " staff"), "not in its ACL (security.applicationclient.protocol.acl"),
        ((key("acl.blocked"), " guests"), "blocked"),
        (("security.service.authorization.default.acl".into(), "alice,ops"), "default.acl"),
    ] {
        site.write_policy(&[policy]);
        site.refresh_acls(&ops).unwrap();
        site.try_login(&alice).unwrap();
        assert_refused(site.try_login(&bob), class::AUTHORIZATION, words);
    }
    for (suffix, hosts, is_let_in) in [
        ("hosts", "127.0.0.2", false),
        ("hosts", "127.0.0.2, localhost", true),
        ("hosts.blocked", "127.0.0.0/8", false),
        ("hosts.blocked", "127.0.1.0/24", true),
    ] {
        site.write_policy(&[(key(suffix), hosts)]);
        site.refresh_acls(&ops).unwrap();
        assert_eq!(site.try_login(&bob).is_ok(), is_let_in, "{suffix} {hosts}");
    }

    site.write_policy(&[(key("acl"), "alice")]);
    assert_refused(site.refresh_acls(&alice), class::ACCESS_CONTROL, "administrator");
    site.try_login(&bob).unwrap();
    site.refresh_acls(&ops).unwrap();
    std::fs::write(site.path("conf/hadoop-policy.xml"), "<configuration><property>").unwrap();
    assert_refused(site.refresh_acls(&ops), class::YARN, "hadoop-policy.xml");
    assert_refused(site.try_login(&bob), class::AUTHORIZATION, "not in its ACL");
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn each_protocol_has_its_own_acl_and_nodes_their_own_principal() {
    let Some(mut site) = Secure::new() else { return };
    site.configure("authentication", &[]);
    let nobody = |name: &str| (format!("security.{name}.protocol.acl"), " ");
    site.write_policy(&[nobody("ha.service"), nobody("applicationmaster")]);
    site.start();
    let (ops, denied) = (site.ticket("ops"), class::AUTHORIZATION);
    site.refresh_acls(&ops).unwrap();
    let mut admin = client(site.ports.admin.address(), &ops);
    assert_refused(site.call(&mut admin, GetServiceStatusRequestProto {}), denied, "ha.service");
    let token = site.am_token(&mut client(site.ports.client.address(), &ops));
    let mut master = Client::new(site.ports.scheduler.address(), Login::Token(token));
    assert_refused(site.call(&mut master, AllocateRequestProto::default()), denied, "appattempt_");

    let leave = |principal| {
        let node_id = Some((&heddle_model::NodeId { host: "localhost".into(), port: 1 }).into());
        let mut node = client(site.ports.tracker.address(), &site.ticket(principal));
        site.call(&mut node, UnRegisterNodeManagerRequestProto { node_id })
    };
    leave("nm/localhost").unwrap();
    for stranger in ["ops", "nm/elsewhere", "rm/localhost"] {
        assert_refused(leave(stranger), denied, "must be nm/localhost@TEST.LOCAL");
    }
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_service_acts_only_for_those_whom_the_rules_name() {
    let rules = [("hadoop.proxyuser.oozie.users", "alice"), ("hadoop.proxyuser.oozie.hosts", "*")];
    let Some(site) = Secure::started("authentication", &rules) else { return };
    let acting = |service, user: &str| KerberosLogin {
        proxy_user: Some(user.into()),
        ..site.ticket(service)
    };
    let mut oozie = client(site.ports.client.address(), &acting("oozie/localhost", "alice"));
    site.am_token(&mut oozie);
    let apps = site.call(&mut oozie, GetApplicationsRequestProto::default()).unwrap().applications;
    assert_eq!(apps[0].user(), "alice");
    for (service, user) in [
        ("oozie/localhost", "ops"),
        ("bob", "alice"),
        // The two have one short name, but only one of them is a node.
        ("rm/localhost", "nm/localhost@TEST.LOCAL"),
    ] {
        assert_refused(
            site.try_login(&acting(service, user)),
            class::AUTHORIZATION,
            "may not act as",
        );
    }
    let foreign = acting("oozie/localhost", "alice@OTHER.REALM");
    assert_refused(site.try_login(&foreign), class::ACCESS_CONTROL, "no rule applies");
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn the_administrator_is_the_servers_principal_and_not_its_account() {
    let Some(site) = Secure::started("authentication", &[]) else { return };
    site.refresh_acls(&site.ticket("rm/localhost")).unwrap();
    let account = site.ticket(&heddle_config::Environment::current().user);
    assert_refused(site.refresh_acls(&account), class::ACCESS_CONTROL, "administrator");
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn a_standby_tells_its_role_only_to_an_administrator() {
    let Some(mut site) = Secure::new() else { return };
    // Nothing listens at ZooKeeper's port, so the manager stays a standby.
    let (other, zookeeper) = (ManagerPorts::reserve().unwrap(), Port::reserve().unwrap());
    site.configure("privacy", &[]);
    let quorum = zookeeper.address().to_string();
    let failover = [
        ("ha.enabled", "true"),
        ("ha.rm-ids", "a,b"),
        ("ha.id", "a"),
        ("cluster-id", "test"),
        ("zk-address", &quorum),
    ];
    let mut core = Vec::from(
        failover.map(|(key, value)| (format!("yarn.resourcemanager.{key}"), value.to_owned())),
    );
    core.extend(
        site.kdc.core_site("privacy").into_iter().map(|(key, value)| (key.to_owned(), value)),
    );
    for (id, ports) in [("a", &site.ports), ("b", &other)] {
        core.extend(
            ports.properties().into_iter().map(|(key, value)| (format!("{key}.{id}"), value)),
        );
    }
    write_site(&site.path("conf/core-site.xml"), &core).unwrap();
    site.write_policy(&[("security.ha.service.protocol.acl.blocked".to_owned(), "eve")]);
    site.start();

    let address = site.ports.admin.address();
    let ask = |mut client: Client| site.call(&mut client, GetServiceStatusRequestProto {});
    let ask_as = |user| ask(client(address, &site.ticket(user)));
    assert_eq!(ask_as("ops").unwrap().state(), HaServiceStateProto::Standby);
    assert_refused(ask_as("alice"), class::ACCESS_CONTROL, "administrator");
    assert_refused(ask_as("eve"), class::AUTHORIZATION, "blocked");
    assert_refused(ask(Client::new(address, Login::user("ops"))), class::ACCESS_CONTROL, "SIMPLE");
}

#[test]
#[ignore = "needs a KDC; run `cargo xtask test`"]
fn nodes_register_while_no_groups_can_be_looked_up() {
    let down = Port::reserve().unwrap();
    let ldap = [
        ("hadoop.security.group.mapping", "org.apache.hadoop.security.LdapGroupsMapping"),
        ("hadoop.security.group.mapping.ldap.url", &format!("ldap://{}", down.address())),
        ("yarn.admin.acl", " operators"),
    ];
    let Some(site) = Secure::started("authentication", &ldap) else { return };
    site.register_node().unwrap();
    let refresh = site.refresh_acls(&site.ticket("ops"));
    assert_refused(refresh, class::RETRIABLE, "groups of user ops");
}
