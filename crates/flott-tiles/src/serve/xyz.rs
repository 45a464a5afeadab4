//! What a cache's XYZ route has to show in one datum.

use flott::{Error, Result};

use super::coverage::{Coverage, CoveredArea, FilledLevel};
use super::layer::Layer;
use crate::Datum;
use crate::grid::{Bounds, Level, MERCATOR_LIMIT};
use crate::warp::{LARGEST_SHIFT, Shift};

pub(super) struct XyzCoverage {
    /// The zooms that have tiles which can be made, the coarsest first.
    pub(super) zooms: Vec<Level>,
    /// In degrees of the datum, and with one of `zooms`.
    pub(super) area: Option<CoveredArea>,
}

impl XyzCoverage {
    /// Fails if the cache's grid or images are such that no zoom can be made.
    pub(super) fn of(layer: &Layer, coverage: &Coverage, datum: Datum) -> Result<Self> {
        let (mappings, grid) = (layer.zooms(datum)?, &layer.cache.grid);
        let Some(area) = coverage.area else { return Ok(Self { zooms: Vec::new(), area: None }) };
        let crs = grid.crs()?;
        let degrees = |at: [f64; 2], datum: Datum| {
            let point = layer.datum.convert(crs.unproject(at), datum, layer.area);
            [point.lon, point.lat]
        };
        let stored = Bounds::around(area.bounds.corners().map(|at| degrees(at, layer.datum)));

        let (mut zooms, mut refusal) = (Vec::new(), None::<Error>);
        for mapping in mappings.values() {
            let filled = coverage.levels.iter().find(|filled| filled.level.id == mapping.source.level.id);
            let Some(FilledLevel { format, .. }) = filled else { continue };
            match format.and_then(|format| format.decodable().err()) {
                Some(why) if !mapping.only_copies(stored) => refusal = Some(why),
                _ => zooms.push(mapping.target.level),
            }
        }
        let wanted = grid.plane(area.level)?.zoom();
        let distance = |zoom: &Level| (f64::from(zoom.id) - wanted).abs();
        let Some(level) = zooms.iter().copied().min_by(|a, b| distance(a).total_cmp(&distance(b))) else {
            return refusal.map_or(Ok(Self { zooms, area: None }), |why| Err(why.context(&layer.cache)));
        };

        // The shift differs along an edge, so the shifted corners alone would cut slivers off.
        let moves = Shift { from: layer.datum, to: datum, area: layer.area }.may_move(stored);
        let bounds = stored.grown(if moves { LARGEST_SHIFT } else { 0.0 });
        let area = CoveredArea {
            bounds: Bounds::around(bounds.corners().map(on_map)),
            extent: Bounds::around(area.extent.corners().map(|at| on_map(degrees(at, datum)))),
            center: on_map(degrees(area.center, datum)),
            level,
        };
        Ok(Self { zooms, area: Some(area) })
    }
}

/// The nearest point on Web Mercator's square.
fn on_map([lon, lat]: [f64; 2]) -> [f64; 2] {
    [lon.clamp(-180.0, 180.0), lat.clamp(-MERCATOR_LIMIT, MERCATOR_LIMIT)]
}
