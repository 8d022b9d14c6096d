//! Whether a request may run on a node at all, whatever room the node has.
//!
//! Allocation, reservations, preemption and explanations all ask here. A new rule is a new check in
//! [`check`], with its place in [`takes_any_node`]. If the rule can come to allow a node that has
//! gained no room, that change must relist the application, and either clear the request's no-fit
//! cache or count as a gain of the node's.

use crate::cluster::Cluster;
use crate::constraints::{self, When};
use crate::demand::{App, Level, Request};
use crate::nodes::Node;

/// The first check that a node fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Infeasible {
    StrictLocality,
    Blacklisted,
    Constraint,
}

/// How near the node is to where the request wants to be, if it will do.
#[inline]
pub(crate) fn check(
    cluster: &Cluster,
    app: &App,
    request: &Request,
    node: &Node,
) -> Result<Level, Infeasible> {
    check_when(cluster, app, request, node, When::Now)
}

#[inline]
pub(crate) fn check_when(
    cluster: &Cluster,
    app: &App,
    request: &Request,
    node: &Node,
    when: When,
) -> Result<Level, Infeasible> {
    let level = locality(request, node).ok_or(Infeasible::StrictLocality)?;
    if app.blacklist.has(node) {
        return Err(Infeasible::Blacklisted);
    }
    if request
        .constraint()
        .is_some_and(|all| !constraints::is_met(cluster, all, app.key, node, when))
    {
        return Err(Infeasible::Constraint);
    }
    Ok(level)
}

/// Whether every node passes [`check`] alike, so that a search need not call it.
pub(crate) fn takes_any_node(app: &App, request: &Request) -> bool {
    request.is_relaxed() && names_no_node(app, request)
}

/// Whether at most a constraint tells one node from another.
pub(crate) fn names_no_node(app: &App, request: &Request) -> bool {
    request.relax && request.places() == 0 && request.port.is_none() && app.blacklist.count() == 0
}

fn locality(request: &Request, node: &Node) -> Option<Level> {
    // A host's row counts only while its rack's does: one container that would take either of two
    // hosts leaves the other's row behind when it is granted.
    match request.racks.get(&node.rack) {
        _ if request.port.is_some_and(|port| port != node.id.port) => None,
        Some(_) if request.hosts.contains_key(&node.name) => Some(Level::Host),
        Some(rack) => rack.relax.then_some(Level::Rack),
        None => request.relax.then_some(Level::Any),
    }
}
