//! Who may use the nodes in ZooKeeper. A node inherits nothing from its parent, so each has an ACL.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha1::{Digest, Sha1};
use zookeeper_client::{Acl, Acls, AuthId, Client, CreateMode, Error, Permission};

use crate::session::retried;

/// One entry of an ACL.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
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

/// A new login, and `acl` with the rights to make and remove nodes given to that login alone. It
/// has the form that Hadoop's has. An ACL that nobody could change again is left as it is.
pub(crate) fn fenced(acl: &[Acl], host: &str) -> (String, Vec<Acl>) {
    let user = fence_user(host);
    // A system without randomness could not have made the keys that sign tokens either.
    let login = format!("{user}:{}", getrandom::u64().unwrap_or_default());
    if !acl.iter().any(|entry| entry.permission().has(Permission::ADMIN)) {
        return (login, acl.to_vec());
    }
    let others = acl.iter().map(|entry| {
        let kept = [Permission::READ, Permission::WRITE, Permission::ADMIN].into_iter();
        let kept = kept.filter(|right| entry.permission().has(*right));
        Acl::new(kept.fold(Permission::NONE, |sum, right| sum | right), entry.auth_id().clone())
    });
    let id = format!("{user}:{}", BASE64_STANDARD.encode(Sha1::digest(&login)));
    let own = Acl::new(Permission::CREATE | Permission::DELETE, AuthId::new("digest", &id));
    (login, others.chain([own]).collect())
}

/// How a manager's host appears in the ACL that it sets. ZooKeeper ends a user's name at a colon.
pub fn fence_user(host: &str) -> String {
    host.split(':').next().unwrap_or_default().to_lowercase()
}

/// The [`fence_user`] of the manager that has made this ACL, if one has.
pub(crate) fn fenced_by(acl: &[Acl]) -> Option<String> {
    let is_fence = |entry: &&Acl| {
        entry.scheme() == "digest" && entry.permission() == Permission::CREATE | Permission::DELETE
    };
    acl.iter().find(is_fence).map(|entry| fence_user(entry.id()))
}

/// Makes the node at `path` with the ACL `own`, unless it exists. Other clusters, with other logins,
/// may keep their nodes under the same parents, so those get the ACL `shared`.
pub(crate) async fn make(
    client: &Client,
    path: &str,
    shared: &[Acl],
    own: &[Acl],
) -> Result<(), Error> {
    let parent =
        path.rsplit_once('/').map(|(parent, _)| parent).filter(|parent| !parent.is_empty());
    for (path, acl) in parent.map(|parent| (parent, shared)).into_iter().chain([(path, own)]) {
        let options = CreateMode::Persistent.with_acls(Acls::new(acl));
        if retried(client, || client.check_stat(path)).await?.is_none() {
            retried(client, || client.mkdir(path, &options)).await?;
        }
    }
    Ok(())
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
