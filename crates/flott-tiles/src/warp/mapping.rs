//! Where in the source each pixel of the target lies.

use std::ops::Range;

use flott::Result;

use crate::datum::CHINA;
use crate::grid::{Bounds, Extent, Plane, Tile};
use crate::{Datum, LonLat, ShiftArea};

/// The datum's shift is computed at every so many pixels, and interpolated between them. Its shortest wave is
/// a third of a degree long and 13 m high, so that is off by under a fiftieth of a pixel at any zoom.
const CELL: usize = 16;

/// In degrees, more than any shift in China.
pub(crate) const LARGEST_SHIFT: f64 = 0.02;

/// A change of datum.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shift {
    pub(crate) from: Datum,
    pub(crate) to: Datum,
    pub(crate) area: ShiftArea,
}

impl Shift {
    pub(crate) fn is_none(self) -> bool {
        self.from == self.to || self.area == ShiftArea::Nowhere
    }

    /// Whether it may move some point of a rectangle of degrees.
    pub(crate) fn may_move(self, degrees: Bounds) -> bool {
        self.effect(degrees).0
    }

    /// Whether it may move some point of a rectangle of degrees, and whether it may leave one where it is.
    fn effect(self, degrees: Bounds) -> (bool, bool) {
        if self.is_none() || self.area == ShiftArea::Everywhere {
            return (!self.is_none(), self.is_none());
        }
        let near = degrees.grown(LARGEST_SHIFT);
        (CHINA.touches(near), !(CHINA.contains(near.low) && CHINA.contains(near.high)))
    }
}

/// A level of a cache, and the zoom of a standard grid that is made from it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mapping {
    pub(crate) source: Plane,
    pub(crate) target: Plane,
    shift: Shift,
    alignment: Option<[i64; 2]>,
}

/// A tile's corners, in degrees.
fn outline(plane: &Plane, tile: Tile) -> Bounds {
    let corners = [0.0, f64::from(plane.tile_size)].map(|past| plane.corner(tile).map(|at| at + past));
    Bounds::around(corners.map(|pixel| plane.point(pixel)).map(|point| [point.lon, point.lat]))
}

fn between(from: [f64; 2], to: [f64; 2], share: f64) -> [f64; 2] {
    [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * share)
}

impl Mapping {
    pub(super) fn new(source: Plane, target: Plane, shift: Shift) -> Self {
        Self { source, target, shift, alignment: target.alignment(&source) }
    }

    /// The source's tile that is the very same as a tile of the target, if there can be one.
    pub(crate) fn same_tile(&self, tile: Tile) -> Option<Tile> {
        let same = tile.moved(self.alignment?)?;
        (self.shift.is_none() || !self.shift.effect(outline(&self.target, tile)).0).then_some(same)
    }

    /// Whether every tile in a rectangle of degrees is one of the source's, so that none is decoded.
    pub(crate) fn only_copies(&self, degrees: Bounds) -> bool {
        self.alignment.is_some() && !self.shift.may_move(degrees)
    }

    /// The target's tiles in which a tile of the source may show. On the edge of the shifted area it can show in
    /// two places, far apart.
    pub(crate) fn footprint(&self, tile: Tile) -> impl Iterator<Item = Extent> {
        let degrees = outline(&self.source, tile);
        let (moves, stays) = self.shift.effect(degrees);
        let size = f64::from(self.target.tile_size);
        let reach = |area: ShiftArea, margin: f64| {
            let moved =
                |[lon, lat]: [f64; 2]| self.shift.from.convert(LonLat { lon, lat }, self.shift.to, area);
            let pixels = Bounds::around(degrees.corners().map(|corner| self.target.pixel(moved(corner))));
            let [first, last] = [pixels.low.map(|at| at - margin), pixels.high.map(|at| at + margin)]
                .map(|pixel| pixel.map(|at| (at / size).floor().min(u32::MAX.into()) as i64));
            let tiles = Extent { first: Tile::at(first.map(|at| at.max(0)))?, last: Tile::at(last)? };
            tiles.intersection(self.target.world())
        };
        // The shift bends a tile's edges by far less than the margin. A sliver that holds no pixel's centre
        // does not show.
        let moved = moves.then(|| reach(ShiftArea::Everywhere, size / 16.0));
        [moved, stays.then(|| reach(ShiftArea::Nowhere, -0.1))].into_iter().flatten().flatten()
    }

    /// How far the datum moves a pixel of the target, in the source's pixels.
    fn displacement(&self, pixel: [f64; 2]) -> [f64; 2] {
        let point = self.target.point(pixel);
        let origin = self.shift.to.convert(point, self.shift.from, self.shift.area);
        let (plain, moved) = (self.source.pixel(point), self.source.pixel(origin));
        [moved[0] - plain[0], moved[1] - plain[1]]
    }

    /// Cuts a tile of the target into runs of pixels that lie on straight lines in the source. `run` gets their
    /// indices in the tile, the first one's centre in the source's pixels, and the step to the next.
    ///
    /// In all of these projections x depends only on longitude, evenly, and y only on latitude. So all but the
    /// datum's shift is exact, and costs one projection for each row.
    pub(super) fn trace(
        &self,
        tile: Tile,
        mut run: impl FnMut(Range<usize>, [f64; 2], [f64; 2]) -> Result<()>,
    ) -> Result<()> {
        let (size, [left, top]) = (self.target.tile_size as usize, self.target.corner(tile));
        let centre = |x: usize, y: usize| [left + x as f64 + 0.5, top + y as f64 + 0.5];
        let plain = |x, y| self.source.pixel(self.target.point(centre(x, y)));
        let stride = (plain(size, 0)[0] - plain(0, 0)[0]) / size as f64;
        if !self.shift.effect(outline(&self.target, tile)).0 {
            return (0..size).try_for_each(|y| run(y * size..(y + 1) * size, plain(0, y), [stride, 0.0]));
        }
        let cells = size.div_ceil(CELL);
        let mesh: Vec<Vec<_>> = (0..=cells)
            .map(|row| {
                (0..=cells).map(|column| self.displacement(centre(column * CELL, row * CELL))).collect()
            })
            .collect();
        for y in 0..size {
            let (above, below, down) =
                (&mesh[y / CELL], &mesh[y / CELL + 1], (y % CELL) as f64 / CELL as f64);
            let start = plain(0, y);
            let at = |x: usize, by: [f64; 2]| [start[0] + stride * x as f64 + by[0], start[1] + by[1]];
            for cell in 0..cells {
                let columns = cell * CELL..size.min((cell + 1) * CELL);
                let corners = [above[cell], above[cell + 1], below[cell], below[cell + 1]];
                if corners.contains(&[0.0; 2]) && corners != [[0.0; 2]; 4] {
                    // The shift jumps at the edge of its area, which runs through this cell.
                    for x in columns {
                        run(
                            y * size + x..y * size + x + 1,
                            at(x, self.displacement(centre(x, y))),
                            [0.0; 2],
                        )?;
                    }
                    continue;
                }
                let [near, far] = [cell, cell + 1].map(|node| between(above[node], below[node], down));
                let step = [stride + (far[0] - near[0]) / CELL as f64, (far[1] - near[1]) / CELL as f64];
                run(y * size + columns.start..y * size + columns.end, at(columns.start, near), step)?;
            }
        }
        Ok(())
    }
}
