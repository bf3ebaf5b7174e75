//! The number types that a field can hold.

use std::fmt;

use half::{bf16, f16};

pub trait Sealed: bytemuck::Pod {}

/// A number type that a field can hold: an integer of 8 to 64 bits, `f32`, `f64`, [`struct@f16`]
/// or [`bf16`].
#[diagnostic::on_unimplemented(
    message = "a batch cannot hold `{Self}`",
    note = "use an integer of 8 to 64 bits, `f32`, `f64`, `f16` or `bf16`"
)]
pub trait Element:
    Sealed + Copy + Default + PartialOrd + fmt::Debug + Send + Sync + 'static
{
    /// The same type as a value.
    const DTYPE: DType;
}

macro_rules! elements {
    ($($variant:ident $type:ident),*) => {
        /// An [`Element`] type, as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "lowercase")]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant,)*
        }

        impl DType {
            /// The size of one element in bytes.
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$type>(),)* }
            }
        }

        impl fmt::Display for DType {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => stringify!($type),)* })
            }
        }

        $(
            impl Sealed for $type {}
            impl Element for $type {
                const DTYPE: DType = DType::$variant;
            }
        )*
    };
}

elements!(
    U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64,
    F16 f16, BF16 bf16, F32 f32, F64 f64
);

impl DType {
    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }
}
