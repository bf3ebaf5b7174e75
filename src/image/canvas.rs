//! A picture on its way through a transform.

use ndarray::{ArrayViewMut3, s};

use super::decode::{DecodeOptions, Input};
use super::geometry::Geometry;
use super::matrix::Matrix;
use super::picture::{DEFAULT_MAX_PIXELS, Picture, Raster, Rect, check_size, with_shorter_side};
use super::resize::{FILTER_REACH, Interpolation, resize};
use super::scene::Scene;
use super::turn::Turn;
use crate::context::StageClock;
use crate::memory::Arena;
use crate::{BoxError, Stage};

/// The picture that the steps of a [`Transform`](super::Transform) work on.
///
/// Crops, one resize and flips are only noted until pixels are needed, so that no more is decoded
/// than they keep. Sizes are height, then width. Every method that returns a `Result` may decode, and
/// fails if the file is damaged.
pub struct Canvas<'a> {
    pub(super) arena: &'a Arena<'a>,
    clock: &'a StageClock,
    options: DecodeOptions,
    interpolation: Interpolation,
    content: Content<'a>,
    /// The part of the content that is kept.
    view: Rect,
    /// The size that the view is scaled to, and the part of that which is kept.
    scaled: Option<((usize, usize), Rect)>,
    /// Flips that are still to be done: left to right, and top to bottom.
    mirrored: bool,
    inverted: bool,
    pub(super) geometry: Geometry<'a>,
    pub(super) scene: Scene<'a>,
    /// Rectangles to blank in the output, and the seed of their noise, if any.
    pub(super) erased: bumpalo::collections::Vec<'a, (Rect, Option<u64>)>,
}

enum Content<'a> {
    Input(Input<'a>),
    Own(Picture<'a>),
}

impl<'a> Canvas<'a> {
    pub(super) fn new(
        input: Input<'a>,
        options: DecodeOptions,
        interpolation: Interpolation,
        arena: &'a Arena<'a>,
        clock: &'a StageClock,
    ) -> Self {
        Self {
            arena,
            clock,
            options,
            interpolation,
            content: Content::Input(input),
            view: Rect::whole(input.size()),
            scaled: None,
            mirrored: false,
            inverted: false,
            geometry: Geometry::new(input.size(), arena.bump()),
            scene: Scene::empty(input.size()),
            erased: bumpalo::collections::Vec::new_in(arena.bump()),
        }
    }

    /// Takes a scene along. `size` is that of the picture before any cache shrank it.
    pub(super) fn following(mut self, scene: Scene<'a>, size: (usize, usize)) -> Self {
        self.geometry = Geometry::new(size, self.arena.bump());
        self.geometry.push_resize(self.size());
        Self { scene, ..self }
    }

    /// The current height.
    pub fn height(&self) -> usize {
        self.size().1
    }

    /// The current width.
    pub fn width(&self) -> usize {
        self.size().0
    }

    /// The width and the height.
    pub(super) fn size(&self) -> (usize, usize) {
        self.scaled.map_or(self.view, |(_, window)| window).size()
    }

    /// The pixels, as height × width × red, green and blue. The array is not contiguous.
    pub fn pixels(&mut self) -> Result<ArrayViewMut3<'_, u8>, BoxError> {
        let shape = (self.height(), self.width(), 4);
        let padded = ArrayViewMut3::from_shape(shape, self.picture()?.pixels.as_flattened_mut())?;
        Ok(padded.slice_move(s![.., .., ..3]))
    }

    /// Keeps a rectangle, which must lie inside the picture.
    pub fn crop(
        &mut self,
        top: usize,
        left: usize,
        height: usize,
        width: usize,
    ) -> Result<(), BoxError> {
        let (full_width, full_height) = self.size();
        let margins = full_width
            .checked_sub(left.saturating_add(width))
            .zip(full_height.checked_sub(top.saturating_add(height)));
        let Some((right, bottom)) = margins.filter(|_| width > 0 && height > 0) else {
            return Err(format!(
                "a crop {width} wide and {height} high from column {left} and row {top} does not fit a picture {full_width} wide and {full_height} high; resize or pad first"
            )
            .into());
        };
        self.geometry.push(Matrix::shift(-(left as f64), -(top as f64)), (width, height));
        let (left, top) =
            (if self.mirrored { right } else { left }, if self.inverted { bottom } else { top });
        let kept = self.scaled.as_mut().map_or(&mut self.view, |(_, window)| window);
        *kept = kept.part(Rect { left, top, width, height });
        Ok(())
    }

    /// Stretches the picture to this size.
    pub fn resize(&mut self, height: usize, width: usize) -> Result<(), BoxError> {
        let size = (width, height);
        if width == 0 || height == 0 {
            return Err(format!("cannot resize a picture to {width}×{height}").into());
        }
        if size != self.size() {
            if self.scaled.is_some() {
                self.settle()?;
            }
            self.geometry.push_resize(size);
            self.scaled = Some((size, Rect::whole(size)));
        }
        Ok(())
    }

    /// Mirrors left and right.
    pub fn flip_horizontally(&mut self) {
        self.mirrored ^= true;
        self.geometry.push(Turn::MIRRORED.matrix(self.size()), self.size());
    }

    /// Mirrors top and bottom.
    pub fn flip_vertically(&mut self) {
        self.inverted ^= true;
        self.geometry.push(Turn::INVERTED.matrix(self.size()), self.size());
    }

    /// Adds margins of one colour: left, top, right and bottom.
    pub fn pad(
        &mut self,
        [left, top, right, bottom]: [usize; 4],
        [r, g, b]: [u8; 3],
    ) -> Result<(), BoxError> {
        let (width, height) = self.size();
        let size = (
            width.saturating_add(left).saturating_add(right),
            height.saturating_add(top).saturating_add(bottom),
        );
        if size == (width, height) {
            return Ok(());
        }
        self.redraw(size, Some(Matrix::shift(left as f64, top as f64)), |old, new| {
            new.pixels.fill([r, g, b, 0]);
            for (to, from) in new.rows_mut().skip(top).zip(old.pixels.chunks(width)) {
                to[left..left + width].copy_from_slice(from);
            }
        })
    }

    /// Replaces the picture by one that `draw` makes from it.
    pub(super) fn redraw(
        &mut self,
        size: (usize, usize),
        moved: Option<Matrix>,
        draw: impl FnOnce(&Picture<'_>, &mut Picture<'_>),
    ) -> Result<(), BoxError> {
        self.check_work(size)?;
        let mut new = Picture::new(self.arena, size.0, size.1)?;
        draw(self.picture()?, &mut new);
        (self.content, self.view) = (Content::Own(new), Rect::whole(size));
        moved.into_iter().for_each(|matrix| self.geometry.push(matrix, size));
        Ok(())
    }

    /// A thin picture scaled by its shorter side can become huge.
    fn check_work(&self, size: (usize, usize)) -> Result<(), BoxError> {
        check_size(size, self.options.max_pixels.max(DEFAULT_MAX_PIXELS))
    }

    pub(super) fn picture(&mut self) -> Result<&mut Picture<'a>, BoxError> {
        let (picture, mirrored, inverted) = self.unflipped()?;
        if inverted {
            picture.pixels.reverse();
        }
        if mirrored != inverted {
            picture.rows_mut().for_each(<[_]>::reverse);
        }
        Ok(picture)
    }

    /// The pixels, and the flips that the caller must now do: left to right, and top to bottom.
    pub(super) fn unflipped(&mut self) -> Result<(&mut Picture<'a>, bool, bool), BoxError> {
        self.settle()?;
        let Content::Own(picture) = &mut self.content else {
            unreachable!("`settle` leaves own pixels")
        };
        Ok((picture, std::mem::take(&mut self.mirrored), std::mem::take(&mut self.inverted)))
    }

    /// Carries out the noted crops and resize.
    fn settle(&mut self) -> Result<(), BoxError> {
        let view = self.view;
        let picture = match self.scaled {
            None => self.take_region(view)?,
            Some(((width, height), window)) => {
                self.check_work(window.size())?;
                let steps = (view.width as f64 / width as f64, view.height as f64 / height as f64);
                let may_reduce = self.options.reduced
                    && matches!(self.content, Content::Input(input) if input.can_reduce());
                let reduction = [8, 4, 2]
                    .into_iter()
                    .find(|&r| may_reduce && r as f64 <= steps.0.min(steps.1))
                    .unwrap_or(1);
                let x = Span::new(
                    (view.left, view.width),
                    (window.left, window.width),
                    steps.0,
                    reduction,
                );
                let y = Span::new(
                    (view.top, view.height),
                    (window.top, window.height),
                    steps.1,
                    reduction,
                );
                let region = Rect { left: x.first, top: y.first, width: x.count, height: y.count };
                let squeezed = match self.content {
                    Content::Input(Input::Rows(own)) => own.squeezed(
                        region,
                        [y.start, y.len],
                        window.height,
                        self.interpolation,
                        self.arena,
                    )?,
                    _ => None,
                };
                let (source, area) = match squeezed {
                    Some(rows) => (rows, [x.start, 0.0, x.len, window.height as f64]),
                    None => {
                        (self.take_window(region, reduction)?, [x.start, y.start, x.len, y.len])
                    }
                };
                resize(source, area, window.size(), self.interpolation, self.arena)?
            }
        };
        (self.view, self.scaled) = (Rect::whole((picture.width, picture.height)), None);
        self.content = Content::Own(picture);
        Ok(())
    }

    fn take_window(&mut self, region: Rect, reduction: usize) -> Result<Raster<'a>, BoxError> {
        match &mut self.content {
            Content::Input(input) => {
                self.clock.switch(Some(Stage::Decode));
                let window = input.window(region, reduction, self.arena);
                self.clock.switch(Some(Stage::Transform));
                window
            }
            Content::Own(own) => Ok(own.take().into_raster().window(region)),
        }
    }

    fn take_region(&mut self, region: Rect) -> Result<Picture<'a>, BoxError> {
        match &mut self.content {
            Content::Input(input) => {
                self.clock.switch(Some(Stage::Decode));
                let picture = input.region(region, 1, self.arena);
                self.clock.switch(Some(Stage::Transform));
                picture
            }
            Content::Own(own) if region.size() == (own.width, own.height) => Ok(own.take()),
            Content::Own(own) => own.take().into_raster().window(region).to_picture(self.arena),
        }
    }
}

/// The whole picture, scaled down if its shorter side is longer than `side`.
pub(super) fn shrunk<'a>(
    input: Input<'a>,
    side: Option<usize>,
    decoding: DecodeOptions,
    arena: &'a Arena<'a>,
    clock: &'a StageClock,
) -> Result<Picture<'a>, BoxError> {
    let mut canvas = Canvas::new(input, decoding, Interpolation::Bilinear, arena, clock);
    let size = input.size();
    if let Some(side) = side.filter(|&side| side < size.0.min(size.1)) {
        let (width, height) = with_shorter_side(size, side);
        canvas.resize(height, width)?;
    }
    Ok(canvas.picture()?.take())
}

/// Along one axis: the pixels that a resize reads, and where in them its box lies.
struct Span {
    first: usize,
    count: usize,
    start: f64,
    len: f64,
}

impl Span {
    /// The filter may look beyond the window, as when the whole view is scaled and then cropped,
    /// but never beyond the view.
    fn new(view: (usize, usize), window: (usize, usize), step: f64, reduction: usize) -> Self {
        let (origin, step) = (view.0 as f64 / reduction as f64, step / reduction as f64);
        let (start, len) = (origin + window.0 as f64 * step, window.1 as f64 * step);
        let reach = FILTER_REACH * step.max(1.0) + 1.0;
        let first = ((start - reach) as usize).max(view.0 / reduction);
        let end =
            ((start + len + reach).ceil() as usize).min((view.0 + view.1).div_ceil(reduction));
        Self { first, count: end - first, start: start - first as f64, len }
    }
}

debug_by_name!(Canvas<'_>);
