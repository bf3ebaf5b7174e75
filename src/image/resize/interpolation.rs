//! The choice of filter.

/// How pixels between pixels are computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Interpolation {
    /// The nearest pixel.
    Nearest,
    /// Pillow's `BILINEAR`, which is antialiased when it shrinks.
    #[default]
    Bilinear,
    /// Pillow's `BICUBIC`, likewise. An affine warp uses bilinear instead.
    Bicubic,
}
