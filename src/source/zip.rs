//! Datasets side by side.

use super::{Ahead, Dataset, Opaque, SourceInfo};
use crate::batch::specs_of;
use crate::error::require;
use crate::{BoxError, Context, DynLayout, FieldsMut, Result, Row, RowsMut, TypedLayout};

/// The dataset that [`zip`](zip()) makes.
#[derive(Clone, Debug)]
pub struct Zip<T> {
    parts: T,
    field_counts: Vec<usize>,
}

/// A tuple of datasets with typed layouts, or a `Vec` of datasets with layouts chosen at run time.
pub trait Parts {
    /// The samples and the fields of each part.
    fn sizes(&self) -> Vec<(usize, usize)>;
}

/// Joins a tuple of equally long datasets into one whose layout is the tuple of theirs. A `Vec`
/// of datasets with a [`DynLayout`] gives one with all their fields, whose names must differ.
///
/// # Errors
/// If there are none, or their lengths differ.
pub fn zip<T: Parts>(parts: T) -> Result<Zip<T>> {
    let (lens, field_counts): (Vec<_>, Vec<_>) = parts.sizes().into_iter().unzip();
    require!(!lens.is_empty(), "there is nothing to zip");
    require!(lens.iter().all(|&len| len == lens[0]), "cannot zip datasets of lengths {lens:?}");
    Ok(Zip { parts, field_counts })
}

macro_rules! zip_tuple {
    ($($D:ident $n:tt),+) => {
        impl<$($D: Dataset<Layout: TypedLayout>),+> Parts for ($($D,)+) {
            fn sizes(&self) -> Vec<(usize, usize)> {
                vec![$((self.$n.len(), specs_of(&self.$n.layout()).len())),+]
            }
        }

        impl<$($D: Dataset<Layout: TypedLayout>),+> Dataset for Zip<($($D,)+)> {
            type Layout = ($($D::Layout,)+);
            type State = ($($D::State,)+);

            fn len(&self) -> usize {
                self.parts.0.len()
            }
            fn layout(&self) -> Self::Layout {
                ($(self.parts.$n.layout(),)+)
            }
            fn state(&self) -> Result<Self::State, BoxError> {
                Ok(($(self.parts.$n.state()?,)+))
            }
            fn fill(
                &self,
                index: usize,
                out: Row<'_, Self::Layout>,
                state: &mut Self::State,
                cx: &mut Context<'_>,
            ) -> Result<(), BoxError> {
                $(self.parts.$n.fill(index, out.$n, &mut state.$n, cx)?;)+
                Ok(())
            }
            fn fill_rows(&self, indices: &[usize], out: RowsMut<'_, Self::Layout>) -> bool {
                let mut region = out.into_region();
                $(self.parts.$n.fill_rows(indices, RowsMut::new(region.take(self.field_counts[$n])))) &&+
            }
            fn fetch_ahead(&self, index: usize) -> Ahead {
                [$(self.parts.$n.fetch_ahead(index)),+].into_iter().collect()
            }
            fn describe(&self, index: usize) -> Option<String> {
                None$(.or_else(|| self.parts.$n.describe(index)))+
            }
            fn info(&self) -> SourceInfo {
                SourceInfo::combine([$(self.parts.$n.info()),+])
            }
        }
    };
}
for_each_tuple!(zip_tuple);

impl<D: Dataset<Layout = DynLayout>> Parts for Vec<D> {
    fn sizes(&self) -> Vec<(usize, usize)> {
        self.iter().map(|part| (part.len(), part.layout().len())).collect()
    }
}

impl<D: Dataset<Layout = DynLayout>> Dataset for Zip<Vec<D>> {
    type Layout = DynLayout;
    type State = Opaque<Vec<D::State>>;

    fn len(&self) -> usize {
        self.parts[0].len()
    }
    fn layout(&self) -> DynLayout {
        DynLayout::new(self.parts.iter().flat_map(|part| specs_of(&part.layout())))
    }
    fn state(&self) -> Result<Self::State, BoxError> {
        self.parts.iter().map(D::state).collect::<Result<_, _>>().map(Opaque)
    }
    fn fill(
        &self,
        index: usize,
        mut out: FieldsMut<'_>,
        Opaque(states): &mut Self::State,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        for ((part, &fields), state) in self.parts.iter().zip(&self.field_counts).zip(states) {
            part.fill(index, FieldsMut(out.0.take(fields)), state, cx)?;
        }
        Ok(())
    }
    fn fill_rows(&self, indices: &[usize], out: RowsMut<'_, DynLayout>) -> bool {
        let (mut region, mut parts) =
            (out.into_region(), self.parts.iter().zip(&self.field_counts));
        parts.all(|(part, &fields)| part.fill_rows(indices, RowsMut::new(region.take(fields))))
    }
    fn fetch_ahead(&self, index: usize) -> Ahead {
        self.parts.iter().map(|part| part.fetch_ahead(index)).collect()
    }
    fn describe(&self, index: usize) -> Option<String> {
        self.parts.iter().find_map(|part| part.describe(index))
    }
    fn info(&self) -> SourceInfo {
        SourceInfo::combine(self.parts.iter().map(D::info))
    }
}
