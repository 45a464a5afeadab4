//! What the server says about its caches, to ArcGIS clients and in TileJSON.

use flott::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::coverage::{Coverage, CoveredArea};
use super::layer::Layer;
use super::xyz::XyzCoverage;
use crate::cache::conf::{DPI, scale};
use crate::grid::{Bounds, Level, Reference};
use crate::picture::JPEG_QUALITY;
use crate::{Choice, Datum};

/// The version of ArcGIS Server whose answers these are like.
const ARCGIS_VERSION: f64 = 10.3;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(super) fn url_name(layer: &Layer) -> String {
    utf8_percent_encode(layer.cache.name(), ESCAPED).to_string()
}

pub(super) fn xyz_template(layer: &Layer, datum: Option<Datum>) -> String {
    let datum = datum.map(|datum| format!("/{}", datum.name())).unwrap_or_default();
    format!("{}{datum}/{{z}}/{{x}}/{{y}}", url_name(layer))
}

pub(super) fn services<'a>(names: impl Iterator<Item = &'a String>) -> Value {
    let services: Vec<_> = names.map(|name| json!({ "name": name, "type": "MapServer" })).collect();
    json!({ "currentVersion": ARCGIS_VERSION, "folders": [], "services": services })
}

pub(super) fn map_server(layer: &Layer, coverage: &Coverage) -> Value {
    let (cache, grid) = (&layer.cache, &layer.cache.grid);
    let reference = match &grid.reference {
        Reference::Known(crs) => json!({ "wkid": crs.esri_code(), "latestWkid": crs.code() }),
        Reference::Other { code: Some(code), .. } => json!({ "wkid": code, "latestWkid": code }),
        Reference::Other { wkt, .. } => json!({ "wkt": wkt }),
    };
    let scale = |level: &Level| scale(&grid.reference, level.resolution);
    let lod =
        |level: &Level| json!({ "level": level.id, "resolution": level.resolution, "scale": scale(level) });
    let extent = coverage.area.map(|area| {
        let Bounds { low, high } = area.bounds;
        json!({ "xmin": low[0], "ymin": low[1], "xmax": high[0], "ymax": high[1], "spatialReference": reference })
    });
    json!({
        "currentVersion": ARCGIS_VERSION,
        "mapName": cache.name(),
        "serviceDescription": "",
        "description": "",
        "copyrightText": "",
        "layers": [],
        "tables": [],
        "spatialReference": reference,
        "singleFusedMapCache": true,
        "tileInfo": {
            "rows": grid.tile_size,
            "cols": grid.tile_size,
            "dpi": DPI,
            "format": cache.image_format,
            "compressionQuality": if cache.image_format.starts_with("PNG") { 0 } else { JPEG_QUALITY },
            "origin": { "x": grid.origin[0], "y": grid.origin[1] },
            "spatialReference": reference,
            "lods": grid.levels.iter().map(lod).collect::<Vec<_>>(),
        },
        "initialExtent": extent,
        "fullExtent": extent,
        "minScale": coverage.levels.first().map_or(0.0, |filled| scale(&filled.level)),
        "maxScale": coverage.levels.last().map_or(0.0, |filled| scale(&filled.level)),
        "units": if grid.reference.is_geographic() { "esriDecimalDegrees" } else { "esriMeters" },
        "capabilities": "Map,TilesOnly",
        "exportTilesAllowed": false,
    })
}

/// TileJSON 3.0.0, for the XYZ route with `datum` in it, or the plain one.
pub(super) fn tilejson(
    layer: &Layer,
    coverage: &Coverage,
    datum: Option<Datum>,
    origin: &str,
) -> Result<Value> {
    let XyzCoverage { zooms, area } = XyzCoverage::of(layer, coverage, datum.unwrap_or(layer.datum))?;
    let mut description = json!({
        "tilejson": "3.0.0",
        "name": layer.cache.name(),
        "scheme": "xyz",
        "tiles": [format!("{origin}/{}", xyz_template(layer, datum))],
        "minzoom": zooms.first().map_or(0, |zoom| zoom.id),
        "maxzoom": zooms.last().map_or(0, |zoom| zoom.id),
    });
    if let Some(CoveredArea { bounds: Bounds { low, high }, center, level, .. }) = area {
        description["bounds"] = json!([low[0], low[1], high[0], high[1]]);
        description["center"] = json!([center[0], center[1], level.id]);
    }
    Ok(description)
}
