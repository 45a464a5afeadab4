//! `flott tiles reproject`.

use std::path::PathBuf;

use flott::Environment;
use flott_runtime::{keys, log};
use flott_tiles::{Choice, Compression, Datum, OutputLayout, Reprojection, Resampling, Target};

use super::{AreaArgs, one_of};
use crate::failure::Result;
use crate::session::SettingArgs;

pub(super) const EXAMPLES: &str = "Examples:
  flott tiles reproject --to gcj02 caches/city caches/city-amap
  flott tiles reproject --to epsg:3857 --layout xyz caches/province www/tiles

After a stop or a crash, the same command goes on.";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// gcj02, wgs84, epsg:3857, epsg:4326, epsg:4490, or a datum and a grid, as in gcj02+epsg:4326
    #[arg(long, value_name = "TARGET")]
    to: Target,
    /// The source's datum [default: what it says; else gcj02 for --to wgs84, and otherwise wgs84]
    #[arg(long, value_name = "DATUM", value_parser = one_of::<Datum>(), ignore_case = true)]
    from: Option<Datum>,
    #[command(flatten)]
    area: AreaArgs,
    /// How pixels are sampled
    #[arg(long, value_parser = one_of::<Resampling>(), default_value = Resampling::default().name())]
    resampling: Resampling,
    /// An ArcGIS cache, or Z/X/Y.png
    #[arg(long, value_parser = one_of::<OutputLayout>(), default_value = OutputLayout::default().name())]
    layout: OutputLayout,
    /// How hard PNGs are compressed
    #[arg(long, value_parser = one_of::<Compression>(), default_value = Compression::default().name())]
    compression: Compression,
    /// Names a damaged tile and leaves it out, rather than fail
    #[arg(long)]
    skip_damaged: bool,
    /// Removes what an earlier reprojection wrote to DESTINATION, and starts over
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    settings: SettingArgs,
    /// Runs over several processes, at these addresses
    #[arg(long, value_name = "HOST:PORT,…", requires = "process")]
    hosts: Option<String>,
    /// This process's place in --hosts, from 0
    #[arg(long, value_name = "I", requires = "hosts")]
    process: Option<usize>,
    /// An ArcGIS cache or an XYZ folder
    source: PathBuf,
    /// A new or empty folder
    destination: PathBuf,
}

pub(super) fn run(args: &Args) -> Result {
    let mut job = Reprojection::new(&args.source, &args.destination, args.to);
    (job.from, job.area, job.resampling) = (args.from, args.area.shift, args.resampling);
    (job.layout, job.compression) = (args.layout, args.compression);
    (job.skip_damaged, job.fresh) = (args.skip_damaged, args.fresh);

    let env = Environment::new();
    for (key, value) in args.settings.pairs()? {
        env.set(&key, value);
    }
    if let (Some(hosts), Some(process)) = (&args.hosts, args.process) {
        env.set(keys::HOSTS, hosts).set(keys::PROCESS, process);
    }
    let outcome = job.execute(&env)?;
    if args.process.unwrap_or(0) == 0 {
        let state =
            if outcome.finished { "is complete" } else { "is not complete; the same command goes on" };
        log::inform(format_args!("wrote {} tiles; {} {state}", outcome.written, args.destination.display()));
    }
    Ok(())
}
