//! Who may use the nodes in ZooKeeper. A node inherits nothing from its parent, so each has an ACL.

use zookeeper_client::{Acl, Acls, AuthId, Client, CreateMode, Error, Permission};

use crate::session::retried;

/// One entry of an ACL.
#[derive(Debug, Clone)]
pub struct Grant {
    pub scheme: String,
    pub id: String,
    /// The rights, as some of the letters `rwcda`.
    pub rights: String,
}

pub(crate) fn of(grants: &[Grant]) -> Vec<Acl> {
    let all = [
        ('r', Permission::READ),
        ('w', Permission::WRITE),
        ('c', Permission::CREATE),
        ('d', Permission::DELETE),
        ('a', Permission::ADMIN),
    ];
    let entry = |grant: &Grant| {
        let rights = all.iter().filter(|(letter, _)| grant.rights.contains(*letter));
        Acl::new(
            rights.fold(Permission::NONE, |sum, (_, right)| sum | *right),
            AuthId::new(&grant.scheme, &grant.id),
        )
    };
    grants.iter().map(entry).collect()
}

/// Fails unless this client could keep a node with the ACL `child` under one with the ACL `parent`.
/// A wrong ACL cannot be taken back once it is set, so it is first tried at the unused path `trial`,
/// in a transaction that leaves nothing behind.
pub(crate) async fn try_out(
    client: &Client,
    trial: &str,
    parent: &[Acl],
    child: &[Acl],
) -> Result<(), Error> {
    let below = format!("{trial}/child");
    let transaction = || async {
        let mut transaction = client.new_multi_writer();
        for (path, acl) in [(trial, parent), (&below, child)] {
            transaction.add_create(path, &[], &CreateMode::Persistent.with_acls(Acls::new(acl)))?;
            transaction.add_check_version(path, 0)?;
        }
        transaction.add_set_data(&below, &[], None)?;
        transaction.add_delete(&below, None)?;
        transaction.add_delete(trial, None)?;
        transaction.commit().await?;
        Ok(())
    };
    retried(client, transaction).await
}

/// Gives each of the nodes the ACL. One that this client may not administer must have it already.
pub(crate) async fn set(client: &Client, paths: &[String], acl: &[Acl]) -> Result<(), Error> {
    let set_all = || async {
        // Each is sent as it is made, not when it is awaited.
        let requests: Vec<_> = paths.iter().map(|path| client.set_acl(path, acl, None)).collect();
        for (path, request) in paths.iter().zip(requests) {
            match request.await {
                Ok(_) => {}
                Err(Error::NoAuth) if is_within(&client.get_acl(path).await?.0, acl) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    };
    retried(client, set_all).await
}

/// Whether `present` gives nothing that `wanted` does not. ZooKeeper hides a digest's hash from
/// those who may not administer the node, and stores the scheme `auth` as the logins that it meant.
fn is_within(present: &[Acl], wanted: &[Acl]) -> bool {
    let user = |entry: &Acl| entry.id().split(':').next().map(str::to_owned);
    let is_same_party = |present: &Acl, wanted: &Acl| match (present.scheme(), wanted.scheme()) {
        ("digest" | "sasl" | "x509", "auth") => true,
        ("digest", "digest") => user(present) == user(wanted),
        _ => present.auth_id() == wanted.auth_id(),
    };
    present.iter().all(|present| {
        let covers = |wanted: &Acl| wanted.permission().has(present.permission());
        wanted.iter().any(|wanted| is_same_party(present, wanted) && covers(wanted))
    })
}
