//! The record of one container.

use std::sync::Arc;

use heddle_model::{AllocationTags, Moment, RequestKey, Resources};

use super::Lifecycle;
use crate::constraints::Terms;
use crate::demand::{AppKey, GrantedRows};
use crate::nodes::{NodeKey, PartitionId};
use crate::preemption::PlanKey;

#[derive(Clone, Debug)]
pub struct Container {
    pub app: AppKey,
    /// The last part of its id. No other live container of the application has this number.
    pub number: u64,
    pub request: RequestKey,
    pub size: Resources,
    /// The partition that it runs in is its node's.
    pub node: NodeKey,
    pub created: Moment,
    pub is_master: bool,
    /// The manager's part, which no scheduling decision reads.
    pub lifecycle: Lifecycle,
    /// The preemption plan that will take it.
    pub(crate) marked_by: Option<PlanKey>,
    /// Whether `observe_only` has named it.
    pub(crate) observed: bool,
    /// The partition that its request named.
    pub(crate) asked_for: PartitionId,
    pub(crate) rows: GrantedRows,
    /// The terms of its request, if that was a scheduling request.
    pub(crate) terms: Option<Arc<Terms>>,
}

/// What is known of a container when it is allocated or recovered.
pub(crate) struct NewContainer {
    pub app: AppKey,
    pub number: u64,
    pub request: RequestKey,
    pub size: Resources,
    pub node: NodeKey,
    pub created: Moment,
    pub is_master: bool,
    pub asked_for: PartitionId,
    pub rows: GrantedRows,
    pub terms: Option<Arc<Terms>>,
}

impl From<NewContainer> for Container {
    fn from(new: NewContainer) -> Container {
        Container {
            app: new.app,
            number: new.number,
            request: new.request,
            size: new.size,
            node: new.node,
            created: new.created,
            is_master: new.is_master,
            lifecycle: Lifecycle::default(),
            marked_by: None,
            observed: false,
            asked_for: new.asked_for,
            rows: new.rows,
            terms: new.terms,
        }
    }
}

impl Container {
    pub fn tags(&self) -> AllocationTags {
        self.terms.as_ref().map(|terms| terms.tags.clone()).unwrap_or_default()
    }

    /// 0 on a host that was asked for, 1 on such a rack, and 2 elsewhere.
    pub fn distance(&self) -> usize {
        self.rows.level as usize
    }
}
