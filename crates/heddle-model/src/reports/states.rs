use std::fmt;

/// An enum whose values have the upper-case names that Hadoop prints.
macro_rules! states {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name {
            $($variant),+
        }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),+];

            /// The reverse of [`Self::as_str`].
            pub fn named(text: &str) -> Option<$name> {
                $name::ALL.iter().copied().find(|own| own.as_str() == text)
            }

            pub fn as_str(self) -> &'static str {
                match self {
                    $($name::$variant => $text),+
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

states!(AppState {
    New = "NEW",
    NewSaving = "NEW_SAVING",
    Submitted = "SUBMITTED",
    Accepted = "ACCEPTED",
    Running = "RUNNING",
    Finished = "FINISHED",
    Failed = "FAILED",
    Killed = "KILLED",
});

states!(
    /// How the work went, which a finished application's AM decides.
    FinalStatus {
        Undefined = "UNDEFINED",
        Succeeded = "SUCCEEDED",
        Failed = "FAILED",
        Killed = "KILLED",
        Ended = "ENDED",
    }
);

states!(AttemptState {
    New = "NEW",
    Submitted = "SUBMITTED",
    Scheduled = "SCHEDULED",
    AllocatedSaving = "ALLOCATED_SAVING",
    Allocated = "ALLOCATED",
    Launched = "LAUNCHED",
    Running = "RUNNING",
    Finishing = "FINISHING",
    Finished = "FINISHED",
    Failed = "FAILED",
    Killed = "KILLED",
});

states!(NodeState {
    New = "NEW",
    Running = "RUNNING",
    Unhealthy = "UNHEALTHY",
    Decommissioning = "DECOMMISSIONING",
    Decommissioned = "DECOMMISSIONED",
    Lost = "LOST",
    Rebooted = "REBOOTED",
    Shutdown = "SHUTDOWN",
});

states!(QueueState { Running = "RUNNING", Draining = "DRAINING", Stopped = "STOPPED" });

impl AppState {
    pub fn has_ended(self) -> bool {
        matches!(self, AppState::Finished | AppState::Failed | AppState::Killed)
    }
}

states!(
    /// How a marked container went.
    PreemptionOutcome {
        Killed = "KILLED",
        Released = "RELEASED",
        Observed = "OBSERVED",
    }
);

states!(
    /// How far an application's logs have been gathered from one node, or from all.
    LogStatus {
        Disabled = "DISABLED",
        NotStarted = "NOT_START",
        Running = "RUNNING",
        RunningWithFailure = "RUNNING_WITH_FAILURE",
        Succeeded = "SUCCEEDED",
        Failed = "FAILED",
        TimedOut = "TIME_OUT",
    }
);

states!(
    /// What a [`Remedy`](crate::Remedy) asks for.
    RemedyKind {
        Set = "set",
        Refresh = "refresh",
        Wait = "wait",
        EndApps = "end_apps",
        Prioritize = "prioritize",
        Shrink = "shrink",
        Relabel = "relabel",
        Relax = "relax",
        AddNodes = "add_nodes",
        RepairNodes = "repair_nodes",
        Move = "move",
        Other = "other",
    }
);

states!(
    /// What becomes of a waiting request if nothing is changed.
    OutlookKind {
        Starts = "starts",
        WhenWorkEnds = "when_work_ends",
        Deadlock = "deadlock",
        Never = "never",
    }
);
