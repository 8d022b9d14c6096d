//! Ties each method's name to its request and response, for clients and servers alike.

use std::marker::PhantomData;

use bytes::Bytes;
use prost::{DecodeError, Message};

use crate::proto::common::*;
use crate::proto::*;
use crate::writer::Writer;
use crate::{AllocateCall, HeartbeatRequest};

/// A request message, which names the method that takes it.
pub trait Method: Message + Default {
    /// The Java interface that names the protocol on the wire.
    const PROTOCOL: &'static str;
    const NAME: &'static str;
    type Response: Message + Default;
}

/// The calls that one port takes. Each variant holds a request and its [`ReplyTo`].
pub trait Calls: Sized + Send {
    const PROTOCOL: &'static str;

    fn speaks(protocol: &str) -> bool {
        protocol == Self::PROTOCOL
    }

    /// The protocol that this call belongs to, whichever its caller has named.
    fn protocol(&self) -> &'static str {
        Self::PROTOCOL
    }

    /// Decodes a call, or gives `None` if there is no such method.
    fn decode(method: &str, request: Bytes) -> Option<Result<Self, DecodeError>>;
}

/// The admin port speaks two protocols, which have no method's name in common.
pub enum AdminPortCall {
    Admin(AdminCall),
    Standby(StandbyCall),
}

impl Calls for AdminPortCall {
    const PROTOCOL: &'static str = AdminCall::PROTOCOL;

    fn speaks(protocol: &str) -> bool {
        AdminCall::speaks(protocol) || StandbyCall::speaks(protocol)
    }

    fn protocol(&self) -> &'static str {
        match self {
            Self::Admin(call) => call.protocol(),
            Self::Standby(call) => call.protocol(),
        }
    }

    fn decode(method: &str, request: Bytes) -> Option<Result<Self, DecodeError>> {
        let admin = AdminCall::decode(method, request.clone()).map(|call| call.map(Self::Admin));
        admin.or_else(|| Some(StandbyCall::decode(method, request)?.map(Self::Standby)))
    }
}

/// The only way to make a [`Reply`], so that a call cannot get another method's response.
#[derive(Debug)]
pub struct ReplyTo<M>(PhantomData<fn(M)>);

impl<M: Method> ReplyTo<M> {
    pub fn with(self, response: M::Response) -> Reply {
        Reply(response.encode_to_vec())
    }

    /// Encodes a long response in parts, so that it never exists whole. The lists of the parts are
    /// joined.
    pub fn in_parts(self, parts: impl Iterator<Item = M::Response>) -> Reply {
        let mut response = Writer::default();
        parts.for_each(|part| response.merge(&part));
        Reply(response.0)
    }
}

/// An encoded response.
#[derive(Debug)]
pub struct Reply(pub(crate) Vec<u8>);

/// The type that a server decodes a request to.
macro_rules! taken {
    ($request:ident) => {
        $request
    };
    ($request:ident $taken:ident) => {
        $taken
    };
}

macro_rules! protocol {
    (
        $(#[$doc:meta])* $calls:ident = $protocol:literal;
        $($variant:ident = $name:literal: $request:ident $(as $taken:ident)? => $response:ident;)+
    ) => {
        $(#[$doc])*
        #[derive(Debug)]
        // A call is matched as soon as it is made, so a box would only add an allocation.
        #[allow(clippy::large_enum_variant)]
        pub enum $calls {
            $($variant(taken!($request $($taken)?), ReplyTo<$request>)),+
        }

        impl $calls {
            pub fn name(&self) -> &'static str {
                match self { $($calls::$variant(..) => $name),+ }
            }
        }

        impl Calls for $calls {
            const PROTOCOL: &'static str = $protocol;

            fn decode(method: &str, request: Bytes) -> Option<Result<Self, DecodeError>> {
                match method {
                    $($name => Some(
                        <taken!($request $($taken)?)>::decode_length_delimited(request)
                            .map(|request| $calls::$variant(request, ReplyTo(PhantomData))),
                    ),)+
                    _ => None,
                }
            }
        }

        $(impl Method for $request {
            const PROTOCOL: &'static str = $protocol;
            const NAME: &'static str = $name;
            type Response = $response;
        })+
    };
}

protocol! {
    /// What submitters and the `yarn` command ask of the manager.
    ClientCall = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB";
    GetNewApplication = "getNewApplication":
        GetNewApplicationRequestProto => GetNewApplicationResponseProto;
    SubmitApplication = "submitApplication":
        SubmitApplicationRequestProto => SubmitApplicationResponseProto;
    GetApplicationReport = "getApplicationReport":
        GetApplicationReportRequestProto => GetApplicationReportResponseProto;
    GetApplications = "getApplications":
        GetApplicationsRequestProto => GetApplicationsResponseProto;
    ForceKillApplication = "forceKillApplication":
        KillApplicationRequestProto => KillApplicationResponseProto;
    MoveApplicationAcrossQueues = "moveApplicationAcrossQueues":
        MoveApplicationAcrossQueuesRequestProto => MoveApplicationAcrossQueuesResponseProto;
    UpdateApplicationPriority = "updateApplicationPriority":
        UpdateApplicationPriorityRequestProto => UpdateApplicationPriorityResponseProto;
    GetApplicationAttempts = "getApplicationAttempts":
        GetApplicationAttemptsRequestProto => GetApplicationAttemptsResponseProto;
    GetApplicationAttemptReport = "getApplicationAttemptReport":
        GetApplicationAttemptReportRequestProto => GetApplicationAttemptReportResponseProto;
    GetContainers = "getContainers":
        GetContainersRequestProto => GetContainersResponseProto;
    GetContainerReport = "getContainerReport":
        GetContainerReportRequestProto => GetContainerReportResponseProto;
    GetClusterMetrics = "getClusterMetrics":
        GetClusterMetricsRequestProto => GetClusterMetricsResponseProto;
    GetClusterNodes = "getClusterNodes":
        GetClusterNodesRequestProto => GetClusterNodesResponseProto;
    GetClusterNodeLabels = "getClusterNodeLabels":
        GetClusterNodeLabelsRequestProto => GetClusterNodeLabelsResponseProto;
    GetResourceTypeInfo = "getResourceTypeInfo":
        GetAllResourceTypeInfoRequestProto => GetAllResourceTypeInfoResponseProto;
    GetQueueInfo = "getQueueInfo":
        GetQueueInfoRequestProto => GetQueueInfoResponseProto;
    GetQueueUserAcls = "getQueueUserAcls":
        GetQueueUserAclsInfoRequestProto => GetQueueUserAclsInfoResponseProto;
    GetDelegationToken = "getDelegationToken":
        GetDelegationTokenRequestProto => GetDelegationTokenResponseProto;
    RenewDelegationToken = "renewDelegationToken":
        RenewDelegationTokenRequestProto => RenewDelegationTokenResponseProto;
    CancelDelegationToken = "cancelDelegationToken":
        CancelDelegationTokenRequestProto => CancelDelegationTokenResponseProto;
    HeddleExplain = "heddleExplain": HeddleExplainRequestProto => HeddleExplanationProto;
    HeddleExplainQueue = "heddleExplainQueue":
        HeddleExplainQueueRequestProto => HeddleQueueExplanationProto;
    HeddleHistory = "heddleHistory": HeddleHistoryProto => HeddleHistoryProto;
    HeddlePreemptions = "heddlePreemptions":
        HeddlePreemptionsRequestProto => HeddlePreemptionsResponseProto;
    FailApplicationAttempt = "failApplicationAttempt":
        FailApplicationAttemptRequestProto => FailApplicationAttemptResponseProto;
    SignalToContainer = "signalToContainer":
        SignalContainerRequestProto => SignalContainerResponseProto;
    UpdateApplicationTimeouts = "updateApplicationTimeouts":
        UpdateApplicationTimeoutsRequestProto => UpdateApplicationTimeoutsResponseProto;
    GetNodeToLabels = "getNodeToLabels":
        GetNodesToLabelsRequestProto => GetNodesToLabelsResponseProto;
    GetLabelsToNodes = "getLabelsToNodes":
        GetLabelsToNodesRequestProto => GetLabelsToNodesResponseProto;
    GetClusterNodeAttributes = "getClusterNodeAttributes":
        GetClusterNodeAttributesRequestProto => GetClusterNodeAttributesResponseProto;
    GetAttributesToNodes = "getAttributesToNodes":
        GetAttributesToNodesRequestProto => GetAttributesToNodesResponseProto;
    GetNodesToAttributes = "getNodesToAttributes":
        GetNodesToAttributesRequestProto => GetNodesToAttributesResponseProto;
    GetResourceProfiles = "getResourceProfiles":
        GetAllResourceProfilesRequestProto => GetAllResourceProfilesResponseProto;
    GetResourceProfile = "getResourceProfile":
        GetResourceProfileRequestProto => GetResourceProfileResponseProto;
}

protocol! {
    /// What an AM asks of the manager.
    MasterCall = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB";
    RegisterApplicationMaster = "registerApplicationMaster":
        RegisterApplicationMasterRequestProto => RegisterApplicationMasterResponseProto;
    Allocate = "allocate":
        AllocateRequestProto as AllocateCall => AllocateResponseProto;
    FinishApplicationMaster = "finishApplicationMaster":
        FinishApplicationMasterRequestProto => FinishApplicationMasterResponseProto;
}

protocol! {
    /// What a node tells the manager.
    TrackerCall = "org.apache.hadoop.yarn.server.api.ResourceTrackerPB";
    RegisterNodeManager = "registerNodeManager":
        RegisterNodeManagerRequestProto => RegisterNodeManagerResponseProto;
    NodeHeartbeat = "nodeHeartbeat":
        NodeHeartbeatRequestProto as HeartbeatRequest => NodeHeartbeatResponseProto;
    UnRegisterNodeManager = "unRegisterNodeManager":
        UnRegisterNodeManagerRequestProto => UnRegisterNodeManagerResponseProto;
}

protocol! {
    /// What AMs and the manager ask of a node.
    ContainerCall = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB";
    StartContainers = "startContainers":
        StartContainersRequestProto => StartContainersResponseProto;
    StopContainers = "stopContainers":
        StopContainersRequestProto => StopContainersResponseProto;
    GetContainerStatuses = "getContainerStatuses":
        GetContainerStatusesRequestProto => GetContainerStatusesResponseProto;
    UpdateContainer = "updateContainer":
        ContainerUpdateRequestProto => ContainerUpdateResponseProto;
}

protocol! {
    /// What operators ask of the manager.
    AdminCall = "org.apache.hadoop.yarn.server.api.ResourceManagerAdministrationProtocolPB";
    RefreshQueues = "refreshQueues":
        RefreshQueuesRequestProto => RefreshQueuesResponseProto;
    AddToClusterNodeLabels = "addToClusterNodeLabels":
        AddToClusterNodeLabelsRequestProto => AddToClusterNodeLabelsResponseProto;
    RemoveFromClusterNodeLabels = "removeFromClusterNodeLabels":
        RemoveFromClusterNodeLabelsRequestProto => RemoveFromClusterNodeLabelsResponseProto;
    ReplaceLabelsOnNodes = "replaceLabelsOnNodes":
        ReplaceLabelsOnNodeRequestProto => ReplaceLabelsOnNodeResponseProto;
    GetGroupsForUser = "getGroupsForUser":
        GetGroupsForUserRequestProto => GetGroupsForUserResponseProto;
    RefreshNodes = "refreshNodes":
        RefreshNodesRequestProto => RefreshNodesResponseProto;
    CheckForDecommissioningNodes = "checkForDecommissioningNodes":
        CheckForDecommissioningNodesRequestProto => CheckForDecommissioningNodesResponseProto;
    RefreshSuperUserGroupsConfiguration = "refreshSuperUserGroupsConfiguration":
        RefreshSuperUserGroupsConfigurationRequestProto => RefreshSuperUserGroupsConfigurationResponseProto;
    RefreshUserToGroupsMappings = "refreshUserToGroupsMappings":
        RefreshUserToGroupsMappingsRequestProto => RefreshUserToGroupsMappingsResponseProto;
    RefreshAdminAcls = "refreshAdminAcls":
        RefreshAdminAclsRequestProto => RefreshAdminAclsResponseProto;
    RefreshServiceAcls = "refreshServiceAcls":
        RefreshServiceAclsRequestProto => RefreshServiceAclsResponseProto;
    RefreshNodesResources = "refreshNodesResources":
        RefreshNodesResourcesRequestProto => RefreshNodesResourcesResponseProto;
    RefreshClusterMaxPriority = "refreshClusterMaxPriority":
        RefreshClusterMaxPriorityRequestProto => RefreshClusterMaxPriorityResponseProto;
    UpdateNodeResource = "updateNodeResource":
        UpdateNodeResourceRequestProto => UpdateNodeResourceResponseProto;
    MapAttributesToNodes = "mapAttributesToNodes":
        NodesToAttributesMappingRequestProto => NodesToAttributesMappingResponseProto;
}

protocol! {
    /// What operators, and Hadoop's own standby, ask about a manager's role.
    StandbyCall = "org.apache.hadoop.ha.HAServiceProtocol";
    GetServiceStatus = "getServiceStatus": GetServiceStatusRequestProto => GetServiceStatusResponseProto;
    MonitorHealth = "monitorHealth": MonitorHealthRequestProto => MonitorHealthResponseProto;
    TransitionToActive = "transitionToActive": TransitionToActiveRequestProto => TransitionToActiveResponseProto;
    TransitionToStandby = "transitionToStandby": TransitionToStandbyRequestProto => TransitionToStandbyResponseProto;
    TransitionToObserver = "transitionToObserver": TransitionToObserverRequestProto => TransitionToObserverResponseProto;
}
