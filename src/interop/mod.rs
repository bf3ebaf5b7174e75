//! Adapters for training frameworks. Each is named after the version that it supports, since their
//! types change from one to the next.

#[cfg(feature = "burn-0-22")]
pub mod burn_0_22;
#[cfg(feature = "candle-0-11")]
pub mod candle_0_11;
