//! Takes Leaflet, which draws the preview's maps, out of the crate that ships it.
//!
//! Its makers publish no crate, and a download from npm would break builds that are offline or behind a mirror.
//! As a build dependency, the crate adds neither code nor features to the binary. The browser tests check that
//! these files are npm's, byte for byte.

use std::path::PathBuf;
use std::{env, fs, io};

use ferro_json_ui::{LEAFLET_CSS, LEAFLET_JS};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    fs::write(folder.join("leaflet.js"), LEAFLET_JS)?;
    fs::write(folder.join("leaflet.css"), LEAFLET_CSS)
}
