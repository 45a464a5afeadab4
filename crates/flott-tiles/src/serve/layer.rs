//! A cache as it is served.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use flott::{Error, Result};
use tokio::sync::{Mutex, Semaphore};

use super::ServeOptions;
use super::coverage::Coverage;
use super::memory::{Key, Memory, TileOrigin};
use super::reply::Image;
use crate::grid::{Crs, Tile};
use crate::warp::{Mapping, Shift, Style, Warper, mappings};
use crate::{Cache, Compression, Datum, ShiftArea};

const COVERAGE_LIFETIME: Duration = Duration::from_secs(60);

/// With when it was found.
type DatedCoverage = (Arc<Coverage>, Instant);

pub(super) struct Layer {
    /// Its place among the server's.
    index: usize,
    pub(super) cache: Arc<Cache>,
    pub(super) datum: Datum,
    pub(super) area: ShiftArea,
    /// How each zoom of XYZ is made, in WGS-84 and in GCJ-02.
    zooms: [Result<BTreeMap<u32, Mapping>>; 2],
    style: Style,
    memory: Arc<Memory>,
    coverage: Arc<Mutex<Option<DatedCoverage>>>,
}

/// Runs slow work where it holds up no connection.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    // This bounds the memory that warping takes. A turn lasts until the work ends, even if its client has gone.
    static TURNS: LazyLock<Semaphore> =
        LazyLock::new(|| Semaphore::new(2 * std::thread::available_parallelism().map_or(1, usize::from)));
    let turn = TURNS.acquire().await.map_err(Error::internal)?;
    tokio::task::spawn_blocking(move || (work(), drop(turn)).0).await.map_err(Error::internal)
}

impl Layer {
    pub(super) fn new(index: usize, mut cache: Cache, options: &ServeOptions, memory: Arc<Memory>) -> Self {
        // Errors go to clients, who need not know where the server keeps its files.
        cache.folder.label = cache.name().to_owned();
        let datum = cache.datum.unwrap_or(options.datum);
        let zooms = [Datum::Wgs84, Datum::Gcj02]
            .map(|to| mappings(&cache, Crs::WebMercator, Shift { from: datum, to, area: options.area }));
        let style = Style {
            resampling: options.resampling,
            compression: Compression::Balanced,
            keep_jpeg: true,
            skip_damaged: false,
        };
        Self {
            index,
            cache: Arc::new(cache),
            datum,
            area: options.area,
            zooms,
            style,
            memory,
            coverage: Arc::default(),
        }
    }

    /// Fails if the cache's grid cannot be projected.
    pub(super) fn zooms(&self, datum: Datum) -> Result<&BTreeMap<u32, Mapping>> {
        self.zooms[usize::from(datum == Datum::Gcj02)].as_ref().map_err(Error::clone)
    }

    /// Reads on the connection's own thread: handing a read over would cost more than the read.
    pub(super) fn stored(&self, level: u32, tile: Tile) -> Result<Option<Image>> {
        let key = Key { layer: self.index, warped_to: None, level, tile };
        if let Some(image) = self.memory.get(key) {
            return Ok(Some(image));
        }
        let Some(stored) = self.cache.read(level, tile)? else { return Ok(None) };
        let image = Image::new(stored.picture);
        if stored.version.is_settled() {
            self.memory.keep(
                key,
                &image,
                TileOrigin::File(self.cache.folder.root.join(stored.file), stored.version),
            );
        }
        Ok(Some(image))
    }

    /// A tile of XYZ in a datum: the stored one if the cache has just that, and otherwise a warped one.
    pub(super) async fn xyz(&self, datum: Datum, zoom: u32, tile: Tile) -> Result<Option<Image>> {
        let Some(mapping) =
            self.zooms(datum)?.get(&zoom).filter(|mapping| mapping.target.world().contains(tile))
        else {
            return Ok(None);
        };
        if let Some(same) = mapping.same_tile(tile) {
            return self.stored(mapping.source.level.id, same);
        }
        let key = Key { layer: self.index, warped_to: Some(datum), level: zoom, tile };
        if let Some(image) = self.memory.get(key) {
            return Ok(Some(image));
        }
        let (mut warper, mapping) = (Warper::new(Arc::clone(&self.cache), self.style), *mapping);
        let image = aside(move || warper.warp(&mapping, tile)).await??.map(Image::new);
        Ok(image.inspect(|image| self.memory.keep(key, image, TileOrigin::Warped)))
    }

    /// Found when it is first wanted.
    pub(super) async fn coverage(&self) -> Result<Arc<Coverage>> {
        self.coverage_unless(|_, _| false).await
    }

    /// For the preview, which somebody reloads after mending or filling the cache.
    pub(super) async fn recent_coverage(&self) -> Result<Arc<Coverage>> {
        self.coverage_unless(|known, age| {
            known.fault.is_some() || known.area.is_none() || age > COVERAGE_LIFETIME
        })
        .await
    }

    async fn coverage_unless(&self, is_stale: fn(&Coverage, Duration) -> bool) -> Result<Arc<Coverage>> {
        let mut slot = Arc::clone(&self.coverage).lock_owned().await;
        if let Some((known, _)) = slot.as_ref().filter(|(known, found)| !is_stale(known, found.elapsed())) {
            return Ok(Arc::clone(known));
        }
        let cache = Arc::clone(&self.cache);
        // The lock goes with the work, so that its result is kept even if the client has gone.
        aside(move || Arc::clone(&slot.insert((Arc::new(Coverage::of(&cache)), Instant::now())).0)).await
    }
}
