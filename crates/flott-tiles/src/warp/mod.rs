//! Making the tiles of one datum and grid out of those of another.

mod mapping;
mod sampler;

use std::collections::BTreeMap;
use std::sync::Arc;

use flott::{ErrorKind, Result};

pub(crate) use self::mapping::{LARGEST_SHIFT, Mapping, Shift};
use self::sampler::{Raster, Sampler};
use crate::grid::{Crs, MAX_ZOOM, Plane, Tile};
use crate::picture::{Format, Picture, Pixel};
use crate::recent::Recent;
use crate::{Cache, Choice, Compression};

/// Enough decoded tiles for a few rows of a swath, so that each is decoded about once.
const KEPT_TILES: usize = 128;
const KEPT_BYTES: usize = 256 << 20;

/// How a pixel is taken from the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resampling {
    /// The nearest pixel as it is, which keeps the colours of a map of classes.
    Nearest,
    /// A blend of the four nearest.
    #[default]
    Bilinear,
}

impl Choice for Resampling {
    const WHAT: &'static str = "resampling";
    const NAMES: &'static [(Self, &'static str)] =
        &[(Self::Nearest, "nearest"), (Self::Bilinear, "bilinear")];
}

/// For each zoom of the standard grid in `crs`, the stored level that it is made from.
///
/// A level goes to the zoom that is nearest in scale. Where levels are more than a zoom apart, as 1:250,000 and
/// 1:100,000 can be, the zoom between is made too.
pub(crate) fn mappings(cache: &Cache, crs: Crs, shift: Shift) -> Result<BTreeMap<u32, Mapping>> {
    cache.grid.crs().map_err(|why| why.context(cache))?;
    let planes = cache.stored_levels().map(|level| cache.grid.plane(level)).collect::<Result<Vec<_>>>()?;
    let mapping = |zoom: u32| {
        let distance = |plane: &Plane| (plane.zoom() - f64::from(zoom)).abs();
        let source = *planes.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let between = (planes.first()?.zoom()..planes.last()?.zoom()).contains(&f64::from(zoom));
        let target = Plane::standard(crs, source.tile_size, zoom);
        (distance(&source) <= if between { 0.75 } else { 0.5 })
            .then(|| (zoom, Mapping::new(source, target, shift)))
    };
    Ok((0..=MAX_ZOOM).filter_map(mapping).collect())
}

/// How warped tiles are made and encoded.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub(crate) resampling: Resampling,
    pub(crate) compression: Compression,
    /// Whether an opaque tile that is made of JPEGs alone is one too.
    pub(crate) keep_jpeg: bool,
    /// Whether a damaged tile counts as absent.
    pub(crate) skip_damaged: bool,
}

/// Warps tiles of one cache, and keeps the source tiles that it decoded last.
#[derive(Clone)]
pub(crate) struct Warper {
    cache: Arc<Cache>,
    style: Style,
    decoded: Recent<(u32, Tile), Option<Arc<Raster>>>,
    /// What was wrong with the tiles that were skipped, for the caller to take.
    pub(crate) skipped: Vec<String>,
}

impl Warper {
    pub(crate) fn new(cache: Arc<Cache>, style: Style) -> Self {
        let bytes = size_of::<Pixel>() * (cache.grid.tile_size as usize).pow(2);
        Self { cache, style, decoded: Recent::new(KEPT_TILES.min(KEPT_BYTES / bytes)), skipped: Vec::new() }
    }

    /// `None` if no source tile shows in it.
    pub(crate) fn warp(&mut self, mapping: &Mapping, tile: Tile) -> Result<Option<Picture>> {
        let (level, size, style) = (mapping.source.level.id, mapping.target.tile_size, self.style);
        if let Some(same) = mapping.same_tile(tile) {
            let Some(raster) = self.raster(level, same)? else { return Ok(None) };
            return match self.cache.read(level, same)?.map(|stored| stored.picture) {
                Some(picture) if picture.format == Format::Png || style.keep_jpeg => Ok(Some(picture)),
                _ => Picture::encode(&raster.pixels, size, false, style.compression).map(Some),
            };
        }
        let mut pixels = vec![Pixel::default(); (size as usize).pow(2)];
        let mut load = |tile| self.raster(level, tile);
        let mut sampler = Sampler::new(size, style.resampling, &mut load);
        mapping.trace(tile, |run, from, step| sampler.fill(&mut pixels[run], from, step))?;
        let jpeg = style.keep_jpeg && sampler.saw_only_jpeg();
        sampler.covered().then(|| Picture::encode(&pixels, size, jpeg, style.compression)).transpose()
    }

    fn raster(&mut self, level: u32, tile: Tile) -> Result<Option<Arc<Raster>>> {
        if let Some(known) = self.decoded.get((level, tile)) {
            return Ok(known);
        }
        let raster = match self.decode(level, tile) {
            Err(why) if self.style.skip_damaged && why.kind() == ErrorKind::BadInput => {
                self.skipped.push(why.to_string());
                None
            }
            raster => raster?.map(Arc::new),
        };
        self.decoded.insert((level, tile), raster.clone(), 1);
        Ok(raster)
    }

    fn decode(&self, level: u32, tile: Tile) -> Result<Option<Raster>> {
        let Some(stored) = self.cache.read(level, tile)? else { return Ok(None) };
        let pixels = stored.picture.decode(self.cache.grid.tile_size);
        let pixels = pixels.map_err(|why| why.context(self.cache.show(&stored.file, tile)))?;
        Ok(Some(Raster { pixels, is_jpeg: stored.picture.format == Format::Jpeg }))
    }
}
