//! The page at `/`: its files, and what it is told about each cache. `preview.js` has the types of the latter.

use serde_json::{Value, json};

use super::coverage::{Coverage, CoveredArea};
use super::describe::{url_name, xyz_template};
use super::layer::Layer;
use super::xyz::XyzCoverage;
use crate::grid::{Bounds, Crs, Grid, Level};
use crate::{Choice, Datum};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

/// URL, content type and text.
pub(super) const FILES: [(&str, &str, &str); 10] = [
    ("", "text/html; charset=utf-8", include_str!("index.html")),
    ("leaflet.css", STYLE, include_str!(concat!(env!("OUT_DIR"), "/leaflet.css"))),
    ("leaflet.js", SCRIPT, include_str!(concat!(env!("OUT_DIR"), "/leaflet.js"))),
    ("preview.css", STYLE, include_str!("preview.css")),
    ("preview.js", SCRIPT, include_str!("preview.js")),
    ("dom.js", SCRIPT, include_str!("dom.js")),
    ("layer.js", SCRIPT, include_str!("layer.js")),
    ("map.js", SCRIPT, include_str!("map.js")),
    ("snippets.js", SCRIPT, include_str!("snippets.js")),
    ("viewer.js", SCRIPT, include_str!("viewer.js")),
];

/// One cache's entry in `/caches.json`.
pub(super) fn overview(layer: &Layer, coverage: &Coverage) -> Value {
    let (cache, service) = (&layer.cache, format!("arcgis/rest/services/{}/MapServer", url_name(layer)));
    let (mut views, mut limit) = (Vec::new(), None);
    if let Some(area) = coverage.area {
        let template = format!("{service}/tile/{{z}}/{{y}}/{{x}}");
        let levels: Vec<_> = coverage.levels.iter().map(|filled| filled.level).collect();
        let area = cache.grid.crs().map_or(area, |crs| in_degrees(area, crs));
        views.push(view(["stored", "As stored"], &template, &cache.grid, &levels, area));
    }
    let grid = Grid::standard(Crs::WebMercator, cache.grid.tile_size, 0);
    let mut tilejson = None;
    for datum in [Datum::Wgs84, Datum::Gcj02] {
        match XyzCoverage::of(layer, coverage, datum) {
            Ok(XyzCoverage { zooms, area: Some(area) }) => {
                let is_plain = datum == Datum::Wgs84 && layer.datum == datum;
                let template = xyz_template(layer, (!is_plain).then_some(datum));
                views.push(view([datum.name(), &datum.to_string()], &template, &grid, &zooms, area));
                if datum == layer.datum {
                    tilejson = Some(format!("{}/tilejson.json", url_name(layer)));
                }
            }
            Ok(_) => {}
            Err(why) => limit = Some(why.to_string()),
        }
    }
    let mut formats: Vec<_> =
        coverage.levels.iter().filter_map(|filled| Some(filled.format?.name())).collect();
    formats.sort_unstable();
    formats.dedup();
    let summary = [cache.layout.to_string(), formats.join(" and "), cache.grid.reference.to_string()];
    let summary: Vec<_> =
        summary.into_iter().chain([layer.datum.to_string()]).filter(|part| !part.is_empty()).collect();
    json!({
        "name": cache.name(),
        "summary": summary.join(", "),
        "fault": coverage.fault,
        "limit": limit,
        "views": views,
        "service": service,
        "tilejson": tilejson,
    })
}

fn in_degrees(area: CoveredArea, crs: Crs) -> CoveredArea {
    let degrees = |at: [f64; 2]| {
        let point = crs.unproject(at);
        [point.lon, point.lat]
    };
    let [bounds, extent] = [area.bounds, area.extent].map(|it| Bounds::around(it.corners().map(degrees)));
    CoveredArea { bounds, extent, center: degrees(area.center), ..area }
}

fn view([id, title]: [&str; 2], template: &str, grid: &Grid, levels: &[Level], area: CoveredArea) -> Value {
    let projection = grid.crs().ok().map(|crs| if crs.is_geographic() { "geographic" } else { "mercator" });
    json!({
        "id": id,
        "title": title,
        "template": template,
        "projection": projection,
        "origin": grid.origin,
        "tileSize": grid.tile_size,
        "levels": levels,
        "bounds": [area.bounds.low, area.bounds.high],
        "extent": [area.extent.low, area.extent.high],
        "center": area.center,
        "level": area.level.id,
    })
}
