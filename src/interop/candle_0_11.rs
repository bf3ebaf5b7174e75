//! Batches as candle 0.11 tensors.
//!
//! ```
//! use batchwell::interop::candle_0_11::tensors;
//! use batchwell::{Loader, from_array, ndarray::Array2};
//!
//! let loader = Loader::builder(from_array("x", Array2::<f32>::ones((8, 3)))).build()?;
//! let [x] = tensors(&loader.batch_of(&[0, 1])?, &candle_core::Device::Cpu)?;
//! assert_eq!(x.dims(), [2, 3]);
//! # Ok::<(), batchwell::BoxError>(())
//! ```

use candle_core::{Device, Error, Result, Tensor, WithDType};

use crate::{Batch, DType, Element, FieldView, bf16, f16};

/// Copies each of a batch's `N` fields to a tensor of the same type and shape.
///
/// # Errors
/// If the batch has another number of fields, and as for [`tensor`].
pub fn tensors<L, const N: usize>(batch: &Batch<L>, device: &Device) -> Result<[Tensor; N]> {
    let all = batch.fields().map(|field| tensor(field, device)).collect::<Result<Vec<_>>>()?;
    all.try_into()
        .map_err(|all: Vec<_>| Error::msg(format!("the batch has {} fields, not {N}", all.len())))
}

/// Copies one field to a tensor of the same type and shape.
///
/// # Errors
/// If the device fails, or the type is `i8`, `u16` or `u64`, which candle lacks.
pub fn tensor(field: FieldView<'_>, device: &Device) -> Result<Tensor> {
    fn copy<T: Element + WithDType>(field: FieldView<'_>, device: &Device) -> Result<Tensor> {
        Tensor::from_slice(field.slice::<T>().map_err(Error::wrap)?, field.shape(), device)
    }
    match field.spec().dtype() {
        DType::U8 => copy::<u8>(field, device),
        DType::U32 => copy::<u32>(field, device),
        DType::I16 => copy::<i16>(field, device),
        DType::I32 => copy::<i32>(field, device),
        DType::I64 => copy::<i64>(field, device),
        DType::F16 => copy::<f16>(field, device),
        DType::BF16 => copy::<bf16>(field, device),
        DType::F32 => copy::<f32>(field, device),
        DType::F64 => copy::<f64>(field, device),
        DType::I8 | DType::U16 | DType::U64 => {
            Err(Error::msg(format!("candle has no type for the field {}", field.spec())))
        }
    }
}
