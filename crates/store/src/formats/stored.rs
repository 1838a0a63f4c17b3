//! Declares a stored type together with its conversions to and from the type that the program works with.

use std::collections::{BTreeMap, BTreeSet};

/// The form in which a value of the type `Live` is stored.
pub(super) trait Stored {
    type Live;

    fn of(live: &Self::Live) -> Self;

    fn into_live(self) -> Self::Live;
}

/// Declares stored structs and enums. Each mirrors the type of the same name in `testrig_plan`.
///
/// Both conversions name every field and variant, so they compile only while the two types agree.
/// The values of a variant have names, as in `Command(words: Words)`, which are not stored.
macro_rules! stored {
    ($($(#[$attribute:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_attribute:meta])* $field:ident: $type:ty),* $(,)?
    })*) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[$field_attribute])* $field: $type,)*
        }

        impl Stored for $name {
            type Live = testrig_plan::$name;

            fn of(live: &Self::Live) -> Self {
                Self { $($field: Stored::of(&live.$field),)* }
            }

            fn into_live(self) -> Self::Live {
                Self::Live { $($field: self.$field.into_live(),)* }
            }
        }
    )*};
    ($($(#[$attribute:meta])* enum $name:ident {
        $($(#[$variant_attribute:meta])* $variant:ident $(($($value:ident: $type:ty),*))?),* $(,)?
    })*) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        $(#[$attribute])*
        enum $name {
            $($(#[$variant_attribute])* $variant $(($($type),*))?,)*
        }

        impl Stored for $name {
            type Live = testrig_plan::$name;

            fn of(live: &Self::Live) -> Self {
                match live {
                    $(Self::Live::$variant $(($($value),*))? => Self::$variant $(($(Stored::of($value)),*))?,)*
                }
            }

            fn into_live(self) -> Self::Live {
                match self {
                    $(Self::$variant $(($($value),*))? => Self::Live::$variant $(($($value.into_live()),*))?,)*
                }
            }
        }
    )*};
}

/// Names types that are their own stored form.
macro_rules! stored_as_they_are {
    ($($type:ty),* $(,)?) => {$(
        impl Stored for $type {
            type Live = Self;

            fn of(live: &Self) -> Self {
                live.clone()
            }

            fn into_live(self) -> Self {
                self
            }
        }
    )*};
}

pub(super) use {stored, stored_as_they_are};

stored_as_they_are! {
    bool, u8, u32, u64, usize, f64, std::num::NonZeroU32, std::num::NonZeroU64,
    String, [Vec<String>; 2], BTreeSet<String>, BTreeSet<usize>, std::sync::Arc<Vec<u8>>,
    std::net::IpAddr, std::path::PathBuf, std::time::Duration, serde_json::Value,
}

impl<T: Stored> Stored for Option<T> {
    type Live = Option<T::Live>;

    fn of(live: &Self::Live) -> Self {
        live.as_ref().map(T::of)
    }

    fn into_live(self) -> Self::Live {
        self.map(T::into_live)
    }
}

impl<T: Stored> Stored for Box<T> {
    type Live = Box<T::Live>;

    fn of(live: &Self::Live) -> Self {
        Box::new(T::of(live))
    }

    fn into_live(self) -> Self::Live {
        Box::new(T::into_live(*self))
    }
}

impl<T: Stored> Stored for Vec<T> {
    type Live = Vec<T::Live>;

    fn of(live: &Self::Live) -> Self {
        live.iter().map(T::of).collect()
    }

    fn into_live(self) -> Self::Live {
        self.into_iter().map(T::into_live).collect()
    }
}

impl<T: Stored> Stored for BTreeMap<String, T> {
    type Live = BTreeMap<String, T::Live>;

    fn of(live: &Self::Live) -> Self {
        Self::from_iter(live.iter().map(|(key, one)| (key.clone(), T::of(one))))
    }

    fn into_live(self) -> Self::Live {
        BTreeMap::from_iter(self.into_iter().map(|(key, one)| (key, one.into_live())))
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    type Live = (A::Live, B::Live);

    fn of(live: &Self::Live) -> Self {
        (A::of(&live.0), B::of(&live.1))
    }

    fn into_live(self) -> Self::Live {
        (self.0.into_live(), self.1.into_live())
    }
}
