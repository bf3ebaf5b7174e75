//! Text, checked through the public API and the program.
#![cfg(feature = "text")]

#[path = "../files/mod.rs"]
mod files;

mod chat_forms;
mod chats;
#[cfg(all(feature = "csv", feature = "parquet"))]
mod columns;
mod encoding;
mod lines;
mod long_texts;
mod packing;
#[cfg(feature = "cli")]
mod program;
mod real_tokenizers;
mod running;
mod shapes;
mod slices;
mod stages;
mod store;
mod streams;
mod support;
mod token_files;
mod whole;
