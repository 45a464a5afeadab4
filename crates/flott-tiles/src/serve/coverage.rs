//! Where a cache has tiles, and in which levels.
//!
//! `conf.xml` and the folders' names promise more than many caches hold, so this is found by listing tiles.

use flott::Error;

use crate::Cache;
use crate::grid::{Bounds, Extent, Level, Tile};
use crate::picture::Format;

/// Once it has seen so many tiles, it takes the finer levels to lie within the coarser ones.
const ENOUGH_TILES: u64 = 50_000;

/// A map of unknown size opens at the finest level at which the data is at most so many pixels wide.
const OPENING_PIXELS: f64 = 768.0;

#[derive(Default)]
pub(super) struct Coverage {
    /// The levels that have a tile, the coarsest first.
    pub(super) levels: Vec<FilledLevel>,
    /// `None` if there is no tile.
    pub(super) area: Option<CoveredArea>,
    /// The first fault that listing met.
    pub(super) fault: Option<String>,
}

pub(super) struct FilledLevel {
    pub(super) level: Level,
    /// That of one of its tiles, unless that is damaged.
    pub(super) format: Option<Format>,
}

/// In the unit of the cache's grid.
#[derive(Clone, Copy)]
pub(super) struct CoveredArea {
    /// Holds every tile whole.
    pub(super) bounds: Bounds,
    /// Holds a part of every tile. It is about that of the data, where a city's tile in level 0 spans the earth.
    pub(super) extent: Bounds,
    /// A place near the middle that has a tile in `level`.
    pub(super) center: [f64; 2],
    pub(super) level: Level,
}

impl Coverage {
    pub(super) fn of(cache: &Cache) -> Self {
        let (mut coverage, mut listed, mut seen) = (Self::default(), Vec::new(), 0);
        for level in cache.stored_levels() {
            let (whole, mut found) = (seen <= ENOUGH_TILES, None::<(Tile, Extent)>);
            coverage.visit_while(cache, level, |tile| {
                let (_, extent) = found.get_or_insert((tile, Extent::of(tile)));
                *extent = extent.union(Extent::of(tile));
                seen += 1;
                whole
            });
            let Some((sample, extent)) = found else { continue };
            let format = cache.read(level.id, sample).ok().flatten().map(|stored| stored.picture.format);
            coverage.levels.push(FilledLevel { level, format });
            if whole {
                listed.push((level, cache.grid.bounds(level, extent)));
            }
        }
        coverage.area = coverage.find_area(cache, &listed);
        coverage
    }

    fn find_area(&mut self, cache: &Cache, listed: &[(Level, Bounds)]) -> Option<CoveredArea> {
        let bounds = listed.iter().map(|(_, bounds)| *bounds).reduce(Bounds::union)?;
        let extent = listed.iter().rfold(listed.last()?.1, |extent, (level, tiles)| {
            reach_into(extent, *tiles, level.resolution * f64::from(cache.grid.tile_size))
        });
        let width = (extent.high[0] - extent.low[0]).max(extent.high[1] - extent.low[1]);
        let fitting = listed.iter().rfind(|(level, _)| width / level.resolution <= OPENING_PIXELS);
        let (level, middle) = (fitting.unwrap_or(&listed[0]).0, extent.center());
        // The middle of scattered data may be empty.
        let mut nearest = (f64::INFINITY, middle);
        self.visit_while(cache, level, |tile| {
            let bounds = cache.grid.bounds(level, Extent::of(tile));
            let center = if bounds.contains(middle) { middle } else { bounds.center() };
            let distance = (center[0] - middle[0]).hypot(center[1] - middle[1]);
            if distance < nearest.0 {
                nearest = (distance, center);
            }
            distance > 0.0
        });
        Some(CoveredArea { bounds, extent, center: nearest.1, level })
    }

    /// Lists a level's tiles for as long as `visit` gives true.
    fn visit_while(&mut self, cache: &Cache, level: Level, mut visit: impl FnMut(Tile) -> bool) {
        let mut stopped = false;
        let outcome = cache.list(level.id, Extent::ALL, &mut |listed| {
            match listed {
                Ok((tile, _)) => stopped = !visit(tile),
                Err(why) => self.note(&why),
            }
            if stopped { Err(Error::internal("the listing was stopped")) } else { Ok(()) }
        });
        if let (Err(why), false) = (outcome, stopped) {
            self.note(&why);
        }
    }

    fn note(&mut self, fault: &Error) {
        self.fault.get_or_insert_with(|| fault.to_string());
    }
}

/// Moves each side of `extent` out to that of `tiles`, if a whole row or column of them lies beyond it.
fn reach_into(extent: Bounds, tiles: Bounds, tile_span: f64) -> Bounds {
    // Levels' edges that should meet differ by rounding.
    let side = |own: f64, other: f64, beyond: f64| if beyond > 0.999 * tile_span { other } else { own };
    Bounds {
        low: [0, 1].map(|axis| side(extent.low[axis], tiles.low[axis], extent.low[axis] - tiles.low[axis])),
        high: [0, 1]
            .map(|axis| side(extent.high[axis], tiles.high[axis], tiles.high[axis] - extent.high[axis])),
    }
}
