//! Makes `cargo test` compile the manual's samples, and run those that need no files.

macro_rules! pages {
    ($($name:ident)*) => {$(
        #[doc = include_str!(concat!("../docs/", stringify!($name), ".md"))]
        mod $name {}
    )*};
}

pages!(
    architecture audio chats detection development distributed elastic fields filters images limits migrating
    opening performance program python reproducibility specs storage streams tables text tuning video
);

#[cfg(all(feature = "burn-0-22", feature = "candle-0-11"))]
mod interop {
    pages!(frameworks);
}
