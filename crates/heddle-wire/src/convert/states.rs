//! States, which map one to one.

use heddle_model::{
    AppState, AttemptState, FinalStatus, LogStatus, NodeState, QueueState, Refusal, Signal,
};

use super::present;
use crate::proto::*;

macro_rules! states {
    ($model:ident = $proto:ident { $($ours:ident = $theirs:ident),+ $(,)? }) => {
        impl From<$model> for $proto {
            fn from(state: $model) -> $proto {
                match state {
                    $($model::$ours => $proto::$theirs),+
                }
            }
        }

        impl From<$proto> for $model {
            fn from(state: $proto) -> $model {
                match state {
                    $($proto::$theirs => $model::$ours),+
                }
            }
        }

        impl State for $model {
            type Proto = $proto;
        }
    };
}

pub trait State: Sized + From<Self::Proto> {
    type Proto: From<Self> + Into<i32> + TryFrom<i32>;

    fn to_field(self) -> Option<i32> {
        Some(Self::Proto::from(self).into())
    }

    fn from_field(field: Option<i32>, what: &str) -> Result<Self, Refusal> {
        present(field.and_then(|number| Self::Proto::try_from(number).ok()), what).map(Self::from)
    }
}

states!(AppState = YarnApplicationStateProto {
    New = New,
    NewSaving = NewSaving,
    Submitted = Submitted,
    Accepted = Accepted,
    Running = Running,
    Finished = Finished,
    Failed = Failed,
    Killed = Killed,
});

states!(FinalStatus = FinalApplicationStatusProto {
    Undefined = AppUndefined,
    Succeeded = AppSucceeded,
    Failed = AppFailed,
    Killed = AppKilled,
    Ended = AppEnded,
});

states!(AttemptState = YarnApplicationAttemptStateProto {
    New = AppAttemptNew,
    Submitted = AppAttemptSubmitted,
    Scheduled = AppAttemptScheduled,
    AllocatedSaving = AppAttemptAllocatedSaving,
    Allocated = AppAttemptAllocated,
    Launched = AppAttemptLaunched,
    Running = AppAttemptRunning,
    Finishing = AppAttemptFinishing,
    Finished = AppAttemptFinished,
    Failed = AppAttemptFailed,
    Killed = AppAttemptKilled,
});

states!(NodeState = NodeStateProto {
    New = NsNew,
    Running = NsRunning,
    Unhealthy = NsUnhealthy,
    Decommissioning = NsDecommissioning,
    Decommissioned = NsDecommissioned,
    Lost = NsLost,
    Rebooted = NsRebooted,
    Shutdown = NsShutdown,
});

states!(QueueState = QueueStateProto {
    Running = QRunning,
    Draining = QDraining,
    Stopped = QStopped,
});

states!(LogStatus = LogAggregationStatusProto {
    Disabled = LogDisabled,
    NotStarted = LogNotStart,
    Running = LogRunning,
    RunningWithFailure = LogRunningWithFailure,
    Succeeded = LogSucceeded,
    Failed = LogFailed,
    TimedOut = LogTimeOut,
});

states!(Signal = SignalContainerCommandProto {
    DumpThreads = OutputThreadDump,
    Terminate = GracefulShutdown,
    Kill = ForcefulShutdown,
});
