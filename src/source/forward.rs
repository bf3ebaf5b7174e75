//! The methods that an adapter passes on unchanged.

/// Implements each listed method by calling the one of the same name on a target.
macro_rules! forward {
    (to $target:expr; $(fn $name:ident(&$self:ident $(, $arg:ident: $type:ty)*) -> $out:ty;)+) => {
        $(fn $name(&$self $(, $arg: $type)*) -> $out {
            $target.$name($($arg),*)
        })+
    };
}
pub(crate) use forward;

/// Implements a stream's types, and all that does not depend on how its partitions are numbered or
/// its rows are written, by those of the field `inner`.
macro_rules! forward_blocks {
    ($S:ident) => {
        type Layout = $S::Layout;
        type Reader = $S::Reader;
        type Block = $S::Block;
        type State = $S::State;

        $crate::source::forward! {
            to self.inner;
            fn layout(&self) -> $S::Layout;
            fn read(&self, reader: &mut $S::Reader, block: &mut $S::Block,
                cx: &$crate::ReadContext<'_>) -> Result<usize, $crate::BoxError>;
            fn position(&self, reader: &$S::Reader) -> Option<u64>;
            fn block_bytes(&self, block: &$S::Block) -> Option<u64>;
            fn reads_in_parallel(&self) -> bool;
            fn describe_sample(&self, block: &$S::Block, row: usize) -> Option<String>;
            fn state(&self) -> Result<$S::State, $crate::BoxError>;
        }
    };
}
pub(super) use forward_blocks;

/// The same for the methods on partitions, but for their lengths.
macro_rules! forward_partitions {
    ($S:ident) => {
        $crate::source::forward! {
            to self.inner;
            fn partitions(&self) -> usize;
            fn open(&self, request: $crate::Open<$S::Reader>) -> Result<$S::Reader, $crate::BoxError>;
            fn skip(&self, reader: &mut $S::Reader, at_most: u64) -> Option<usize>;
            fn fetch_ahead(&self, partitions: std::ops::Range<usize>) -> $crate::Ahead;
            fn describe(&self, partition: usize) -> Option<String>;
        }
    };
}
pub(super) use forward_partitions;

/// The same for the methods that write rows.
macro_rules! forward_filling {
    ($S:ident) => {
        $crate::source::forward! {
            to self.inner;
            fn fill(&self, block: &$S::Block, row: usize, out: $crate::Row<'_, $S::Layout>,
                state: &mut $S::State, cx: &mut $crate::Context<'_>) -> Result<(), $crate::BoxError>;
            fn fill_rows(&self, rows: $crate::BlockRows<'_, $S::Block>,
                out: $crate::RowsMut<'_, $S::Layout>) -> bool;
        }
    };
}
pub(super) use forward_filling;
