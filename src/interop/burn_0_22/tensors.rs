//! A batch's fields as burn tensors.

use std::sync::Arc;

use burn::tensor::kind::Basic;
use burn::tensor::{AllocationProperty, Bytes, DType as BurnType, Device, Tensor, TensorData};

use crate::{Batch, DType, Error, ErrorKind, Layout, Result};

/// A batch whose memory burn's tensors can share. It derefs to the [`Batch`].
///
/// The buffer is reused only once this and every tensor that shares it are gone. burn copies before
/// it writes to shared memory.
pub struct BurnBatch<L> {
    batch: Arc<Batch<L>>,
    device: Device,
}

struct SharedField<L>(Arc<Batch<L>>, usize);

impl<L> AsRef<[u8]> for SharedField<L> {
    fn as_ref(&self) -> &[u8] {
        self.0.fields().nth(self.1).map_or(&[], |field| field.bytes())
    }
}

impl<L: Layout> BurnBatch<L> {
    /// Takes a batch whose tensors are to be on `device`.
    pub fn new(batch: Batch<L>, device: &Device) -> Self {
        Self { batch: Arc::new(batch), device: device.clone() }
    }

    /// The device of the tensors.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// A field as burn's data, without a copy.
    ///
    /// # Errors
    /// If there is no such field.
    pub fn data(&self, name: &str) -> Result<TensorData> {
        let field = self.batch.field(name)?;
        let position = self.batch.fields().take_while(|other| other.spec().name() != name).count();
        let shared = bytes::Bytes::from_owner(SharedField(Arc::clone(&self.batch), position));
        Ok(TensorData::from_bytes(
            Bytes::from_shared(shared, AllocationProperty::Other),
            field.shape(),
            burn_type(field.spec().dtype()),
        ))
    }

    /// A field as a tensor of the device's own float or integer type. On the CPU, a field that
    /// already has that type is not copied.
    ///
    /// # Errors
    /// If there is no such field, or it has another number of axes.
    pub fn tensor<const D: usize, K: Basic>(&self, name: &str) -> Result<Tensor<D, K>> {
        match self.batch.field(name)?.spec().shape().len() + 1 {
            axes if axes == D => Ok(Tensor::from_data(self.data(name)?, &self.device)),
            axes => Err(Error::new(
                ErrorKind::Config,
                format_args!("a batch of {name:?} has {axes} axes, not {D}"),
            )),
        }
    }
}

impl<L> std::ops::Deref for BurnBatch<L> {
    type Target = Batch<L>;
    fn deref(&self) -> &Batch<L> {
        &self.batch
    }
}

fn burn_type(dtype: DType) -> BurnType {
    macro_rules! same_names {
        ($($name:ident)*) => { match dtype { $(DType::$name => BurnType::$name,)* } };
    }
    same_names!(U8 I8 U16 I16 U32 I32 U64 I64 F16 BF16 F32 F64)
}

debug_by_name!(BurnBatch<L>, L);
