//! Numbers on their way from a stored value to a field. An integer never passes through a float.

use half::{bf16, f16};

use crate::Element;

/// Any integer or float.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    pub(crate) fn from_decimal(scaled: i128, scale: u32) -> Self {
        match 10i128.checked_pow(scale) {
            Some(unit) if scaled % unit == 0 => Self::Int(scaled / unit),
            _ => Self::Float(scaled as f64 / libm::exp10(scale.into())),
        }
    }

    /// Takes ln(1 + x) if asked to, and then subtracts a mean and divides by a deviation.
    #[inline]
    pub(crate) fn rescaled(
        self,
        takes_log: bool,
        standard: Option<(f64, f64)>,
    ) -> Result<Self, String> {
        if !takes_log && standard.is_none() {
            return Ok(self);
        }
        let mut value = self.to::<f64>()?;
        if takes_log && value <= -1.0 {
            return Err(format!("{value} has no log1p"));
        } else if takes_log {
            value = libm::log1p(value);
        }
        Ok(Self::Float(standard.map_or(value, |(mean, deviation)| (value - mean) / deviation)))
    }

    #[inline]
    pub(crate) fn to<T: Target>(self) -> Result<T, String> {
        match self {
            Self::Int(value) => {
                T::from_int(value).ok_or_else(|| format!("{value} does not fit {}", T::DTYPE))
            }
            Self::Float(value) => {
                T::from_float(value).ok_or_else(|| format!("{value:?} does not fit {}", T::DTYPE))
            }
        }
    }
}

/// Conversions that fail rather than wrap, cut off a fraction or overflow to infinity.
pub(crate) trait Target: Element {
    fn from_int(value: i128) -> Option<Self>;
    fn from_float(value: f64) -> Option<Self>;
}

macro_rules! integer_targets {
    ($($type:ty),*) => {$(
        impl From<$type> for Number {
            fn from(value: $type) -> Self {
                Self::Int(value.into())
            }
        }
        impl Target for $type {
            #[inline]
            fn from_int(value: i128) -> Option<Self> {
                value.try_into().ok()
            }
            #[inline]
            fn from_float(value: f64) -> Option<Self> {
                (value as i128 as f64 == value).then(|| Self::from_int(value as i128)).flatten()
            }
        }
    )*};
}
integer_targets!(u8, i8, u16, i16, u32, i32, u64, i64);

macro_rules! float_targets {
    ($($type:ty: $round:expr),*) => {$(
        impl From<$type> for Number {
            fn from(value: $type) -> Self {
                Self::Float(value.into())
            }
        }
        impl Target for $type {
            #[inline]
            fn from_int(value: i128) -> Option<Self> {
                Self::from_float(i64::try_from(value).map_or_else(|_| value as f64, |small| small as f64))
            }
            #[inline]
            fn from_float(value: f64) -> Option<Self> {
                Some($round(value)).filter(|rounded: &Self| rounded.is_infinite() == value.is_infinite())
            }
        }
    )*};
}
float_targets!(f16: f16::from_f64, bf16: bf16::from_f64, f32: |value| value as f32, f64: |value| value);

/// Calls a generic function with the element type that a `DType` names.
macro_rules! with_type {
    ($dtype:expr, $function:ident $arguments:tt) => {
        with_type!(@ $dtype, $function $arguments, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64,
            I64 i64, F16 half::f16, BF16 half::bf16, F32 f32, F64 f64)
    };
    (@ $dtype:expr, $function:ident $arguments:tt, $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => $function::<$type> $arguments,)*
        }
    };
}
pub(crate) use with_type;
