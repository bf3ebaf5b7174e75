//! Settings that are one of a few words.

/// The same words serve the program's flags, Python's keywords and specs.
pub(crate) trait Choices: Copy + 'static {
    /// Each value, its word with any other words for it, and its help.
    #[cfg_attr(not(feature = "open"), allow(dead_code))]
    const ALL: &[(Self, &[&str], &str)];
}

/// Defines a public enum whose variants each have a word. `as default` marks the default.
macro_rules! choices {
    ($(#[$meta:meta])* $name:ident {$(
        #[doc = $help:literal] $variant:ident = $word:literal $(| $other:literal)* $(as $default:ident)?,
    )+}) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $help] #[serde(rename = $word)] $(#[$default])? $variant,)+
        }

        impl $crate::message::Choices for $name {
            const ALL: &[(Self, &[&str], &str)] = &[$((Self::$variant, &[$word $(, $other)*], $help)),+];
        }
    };
}
pub(crate) use choices;
