//! Makes `cargo test` compile the manual's samples, and run those that need no files.

macro_rules! pages {
    ($($name:ident)*) => {$(
        #[doc = include_str!(concat!("../docs/", stringify!($name), ".md"))]
        mod $name {}
    )*};
}

pages!(
    audio chats detection fields filters images opening reproducibility specs start storage streams tables text
    tuning video
);

#[doc = include_str!("../docs/large-runs.md")]
mod large_runs {}

#[cfg(all(feature = "burn-0-22", feature = "candle-0-11"))]
mod interop {
    pages!(trainers);
}
