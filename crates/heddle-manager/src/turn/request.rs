//! What the type of an input says about it, and the macro that declares the inputs.

use super::input::{Input, Reply};

/// How far the store must have come before a driver passes a reply on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// The reply does not wait for the store.
    AtOnce,
    /// The reply waits until all earlier records are stored, so no crash can undo what it shows.
    Stored,
    /// The reply also waits for a commit of its own, even an empty one. A manager that has lost the
    /// lead finds out that way, and acknowledges nothing.
    Committed,
}

/// One kind of [`Input`].
pub trait Request: Into<Input> {
    type Reply;
    const DURABILITY: Durability;

    /// Unwraps the reply to an input of this kind. It panics at any other.
    fn own_reply(reply: Reply) -> Self::Reply;
}

/// Makes a struct and a [`Request`] of each entry, and the enums [`Input`] and [`Reply`] of all.
macro_rules! inputs {
    (
        |$manager:ident|
        answered after the pass {
            $(#[$allocate_doc:meta])*
            Allocate { $($allocate_field:ident: $allocate_type:ty),* } -> $allocate_reply:ty
                $take_in_allocate:block
        }
        $(commands ($durability:ident) {$(
            $(#[$command_doc:meta])*
            $command:ident { $($field:ident: $type:ty),* } -> $reply:ty $run:block
        )*})*
        questions {$(
            $(#[$question_doc:meta])*
            $question:ident { $($asked:ident: $asked_type:ty),* } -> $answer:ty $read:block
        )*}
    ) => {
        inputs! {
            @types
            $(#[$allocate_doc])*
            Allocate { $($allocate_field: $allocate_type),* } AtOnce -> $allocate_reply;
            $($($(#[$command_doc])* $command { $($field: $type),* } $durability -> $reply;)*)*
            $($(#[$question_doc])* $question { $($asked: $asked_type),* } Stored -> $answer;)*
        }

        impl Input {
            /// Does what comes before the scheduling pass.
            pub(super) fn take_in(self, $manager: &mut Manager) -> Pending {
                match self {
                    Input::Allocate(Allocate { $($allocate_field),* }) => $take_in_allocate,
                    $($(Input::$command($command { $($field),* }) => {
                        Pending::Answered(Reply::$command($run))
                    })*)*
                    $(Input::$question(_))|* => Pending::Question(self),
                }
            }

            pub(super) fn answer(self, $manager: &Manager) -> Reply {
                match self {
                    $(Input::$question($question { $($asked),* }) => Reply::$question($read),)*
                    _ => unreachable!("only questions are kept until after the pass"),
                }
            }
        }
    };

    (@types $(
        $(#[$doc:meta])*
        $name:ident { $($field:ident: $type:ty),* } $durability:ident -> $reply:ty;
    )*) => {
        #[derive(Clone, Debug)]
        pub enum Input { $($name($name)),* }

        pub enum Reply {
            $($name($reply),)*
            /// The answer to a question has panicked. It only read, so the manager goes on.
            Failed,
        }

        $(
            $(#[$doc])*
            #[derive(Clone, Debug)]
            pub struct $name { $(pub $field: $type),* }

            impl From<$name> for Input {
                fn from(request: $name) -> Input {
                    Input::$name(request)
                }
            }

            impl Request for $name {
                type Reply = $reply;
                const DURABILITY: Durability = Durability::$durability;

                fn own_reply(reply: Reply) -> $reply {
                    let Reply::$name(own) = reply else { panic!("the reply is to another input") };
                    own
                }
            }
        )*
    };
}

pub(super) use inputs;
