//! The engine's promises, checked through the public API.

mod adapters;
mod batches;
mod budget;
mod checkpoints;
mod elastic;
mod failures;
mod fetching;
mod golden;
mod memory;
mod orders;
mod panics;
mod passes;
mod preparation;
mod ragged;
mod readers;
mod resume;
mod settings;
mod sharding;
mod stats;
mod stopping;
mod stream_resume;
mod streams;
mod support;
mod tables;
