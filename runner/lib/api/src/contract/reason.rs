//! Why a fault has its verdict.

use serde::{Deserialize, Serialize};

use super::Constraint;

macro_rules! reasons {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Reason {
            $($(#[$doc])* $variant,)*
        }

        impl Reason {
            /// The stable word that reports give.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub fn named(word: &str) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|it| it.name().eq_ignore_ascii_case(word))
            }
        }
    };
}

reasons! {
    /// The same choices pass on other data.
    Data = "data",
    /// The fault needs no data, and no choice that is in doubt.
    ValidCalls = "valid-calls",
    Null = "null",
    /// An array is shorter than the call needs, or has no terminator.
    Extent = "extent",
    /// A number lies outside the values that the call takes.
    Domain = "domain",
    /// A flag turns off the check that rejects the data.
    CheckOff = "check-off",
    /// Something stands where the library reads another type.
    Type = "type",
    /// The wrong variant of an object that has one C type.
    Variant = "variant",
    /// A struct that the program made up or edited.
    MadeUp = "made-up",
    /// A call is missing, or comes in the wrong state.
    Order = "order",
    /// An object is used after a call on it failed.
    AfterFailure = "after-failure",
    /// An object is used or freed after its life has ended, or is not the caller's to free.
    Lifetime = "lifetime",
    /// One object or buffer is in two places, or two objects do not belong together.
    Sharing = "sharing",
    /// A generated callback does not do its job.
    Callback = "callback",
    /// The header does not give the types after `...`.
    Variadic = "variadic",
    /// The header's comment warns against the function.
    Caveat = "caveat",
    /// The call ends, but takes more time or stack than it was given.
    Cost = "cost",
}

impl Reason {
    /// Those that a suspect can have.
    pub(super) const OF_CHOICES: [Self; 15] = {
        use Reason::*;
        [
            Null,
            Extent,
            Domain,
            CheckOff,
            Type,
            Variant,
            MadeUp,
            Order,
            AfterFailure,
            Lifetime,
            Sharing,
            Callback,
            Variadic,
            Caveat,
            Cost,
        ]
    };

    /// Ends the question "May these functions be …?".
    pub(super) fn liberty(self) -> &'static str {
        match self {
            Self::Data | Self::ValidCalls => "called",
            Self::Null => "given NULL",
            Self::Extent => "given an array that is shorter than the call turns out to need",
            Self::Domain => "given any number",
            Self::CheckOff => "given invalid data beside a flag that turns a check off",
            Self::Type => "given any memory, where the header does not say what it must hold",
            Self::Variant => "given any variant of an object, whichever call made it",
            Self::MadeUp => "given a struct that the caller has filled in or edited",
            Self::Order => "called in any state",
            Self::AfterFailure => "given an object on which a call has failed",
            Self::Lifetime => {
                "given an object whose life or contents an earlier call may have ended"
            }
            Self::Sharing => "given an object or buffer that is in use elsewhere",
            Self::Callback => "given a callback that does not do its work",
            Self::Variadic => "given any arguments after `...`",
            Self::Cost => "given an input of any length or depth",
            Self::Caveat => "called although the header warns against it",
        }
    }

    /// The reason for a fault that comes of breaking `constraint`.
    pub fn breaking(constraint: &Constraint) -> Self {
        use Constraint::*;
        match constraint {
            Null | NonNull | NeedInit => Self::Null,
            Len(_) | ArrayLen(_) | Factors(_) | Terminated | EndOf(_) => Self::Extent,
            Int(_) | Text(_) | NonZero | Range(..) | Not(_) | Declared => Self::Domain,
            Without(_) => Self::CheckOff,
            ReadFile | WriteFile | ReadFd | WriteFd | CastFrom(_) | Member(_) => Self::Type,
            ResultOf(_) | NotFrom(_) | Variant(_) => Self::Variant,
            Opaque | Private => Self::MadeUp,
            Frees | TakenBy(_) | Invalidates | KeptByResult => Self::Lifetime,
            ApartFrom(_) | PartOf(_) | Fresh => Self::Sharing,
            Escapes => Self::Callback,
        }
    }
}
