//! The server's routes.

use std::fs;
use std::os::unix::fs::symlink;
use std::thread::sleep;
use std::time::Duration;

use flott_tiles::{Cache, ServeOptions, Server};
use image::ImageFormat::{Jpeg, Png};
use serde_json::{Value, json};

use crate::locate::PLACES;
use crate::support::{Client, Folder, Grid, Tiles, around, assert_says, decode, plain, run};

/// Of both types, in several bundles, one of which has a `C` among its digits.
pub(crate) fn sample() -> Tiles {
    Tiles::from([
        ((5, 26, 12), plain(32, 10, Png)),
        ((5, 12, 26), plain(32, 20, Jpeg)),
        ((11, 1673, 892), plain(32, 30, Png)),
        ((17, 107_910, 0xc0c7), plain(32, 40, Png)),
    ])
}

pub(crate) fn in_every_layout(folder: &Folder, tiles: &Tiles) -> [&'static str; 5] {
    let grid = Grid::mercator(32);
    folder.exploded("exploded", Some(&grid), tiles);
    folder.exploded("bare", None, tiles);
    folder.compact("v1", 1, &grid, tiles);
    folder.compact("v2", 2, &grid, tiles);
    folder.xyz("xyz", tiles);
    ["exploded", "bare", "v1", "v2", "xyz"]
}

#[test]
fn every_layout_is_served_byte_for_byte_on_every_route() {
    let folder = Folder::new();
    let names = in_every_layout(&folder, &sample());
    let client = folder.serve(&names);
    let routes = |name: &str, (z, x, y): (u32, u32, u32)| {
        [
            format!("/{name}/{z}/{x}/{y}"),
            format!("/{name}/{z}/{x}/{y}.jpg?v=2"),
            format!("/{name}/_alllayers/L{z:02}/R{y:08x}/C{x:08x}.png"),
            format!("/{name}/_alllayers/L{z}/R{y:08X}/C{x:08X}.jpg"),
            format!("/arcgis/rest/services/{name}/MapServer/tile/{z}/{y}/{x}"),
        ]
    };
    for name in names {
        for (address, bytes) in sample() {
            for route in routes(name, address) {
                let reply = client.get(&route);
                assert_eq!((reply.status, &reply.body), (200, &bytes), "{route}");
                assert_eq!(
                    reply.headers["content-type"],
                    image::guess_format(&bytes).unwrap().to_mime_type()
                );
                assert_eq!(reply.headers["access-control-allow-origin"], "*");
            }
        }
        for absent in [(5, 26, 13), (11, 0, 0), (6, 1, 1), (99, 0, 0), (5, u32::MAX, u32::MAX)] {
            routes(name, absent)
                .iter()
                .for_each(|route| assert_eq!(client.get(route).status, 404, "{route}"));
        }
    }
}

#[test]
fn other_spellings_on_disk_are_found() {
    // Some programs pad an image after its end.
    let (folder, tile) = (Folder::new(), [plain(32, 1, Jpeg), vec![0; 3]].concat());
    folder.write("北京 map/Layers/_alllayers/L5/R0000000C/C0000001A.jpeg", &tile);
    assert_eq!(folder.serve(&["北京 map"]).get("/%E5%8C%97%E4%BA%AC%20map/5/26/12").body, tile);
    assert_eq!(folder.serve(&["北京 map/Layers/_alllayers"]).get("/Layers/5/26/12").body, tile);
}

#[test]
fn a_levels_number_need_not_be_its_zoom() {
    let (folder, standard, tile) = (Folder::new(), Grid::mercator(32), plain(32, 7, Png));
    // It starts at zoom 10, and its origin is 800 tiles east and 400 south of the usual one.
    let span = standard.resolutions[10] * 32.0;
    let origin = [standard.origin[0] + 800.0 * span, standard.origin[1] - 400.0 * span];
    let grid = Grid { origin, resolutions: standard.resolutions[10..].to_vec(), ..standard };
    folder.compact("city", 2, &grid, &Tiles::from([((1, 73, 92), tile.clone())]));
    let client = folder.serve(&["city"]);
    assert_eq!(client.get("/city/11/1673/892").body, tile);
    assert_eq!(client.get("/arcgis/rest/services/city/MapServer/tile/1/92/73").body, tile);
    assert_eq!(["/city/1/73/92", "/city/11/0/0"].map(|route| client.get(route).status), [404; 2]);
}

#[test]
fn etags_follow_the_file_even_once_it_is_in_memory() {
    let folder = Folder::new();
    folder.xyz("map", &sample());
    // Only a file that has not changed for a while is kept.
    sleep(Duration::from_millis(2100));
    let client = folder.serve(&["map"]);
    let etag = client.get("/map/5/26/12").headers["etag"].clone();
    let again = || client.ask("GET", "/map/5/26/12", &format!("If-None-Match: \"other\", W/{etag}\r\n"));
    assert_eq!((again().status, again().body.len()), (304, 0));
    let head = client.ask("HEAD", "/map/5/26/12", "");
    assert_eq!(head.headers["content-length"], sample()[&(5, 26, 12)].len().to_string());
    assert!(head.body.is_empty());

    folder.write("map/5/26/12.png", plain(32, 11, Png));
    sleep(Duration::from_secs(1));
    assert_eq!((again().status, again().body), (200, plain(32, 11, Png)));
    fs::remove_file(folder.path("map/5/26/12.png")).unwrap();
    sleep(Duration::from_secs(1));
    assert_eq!(again().status, 404);
    assert_eq!(["OPTIONS", "DELETE"].map(|method| client.ask(method, "/map/5/12/26", "").status), [204, 405]);
}

#[test]
fn tiles_warped_on_the_fly_are_those_that_a_reprojection_writes() {
    for (grid, target, route) in
        [(Grid::mercator(32), "gcj02", "map/gcj02"), (Grid::geographic(4490, 32), "epsg:3857", "map")]
    {
        let folder = Folder::new();
        let tiles = grid.draw(16, around(grid.tile(16, PLACES[0][0]), 1), |x, y| [x as u8, y as u8, 0, 255]);
        folder.compact("map", 1, &grid, &tiles);
        run(&folder.job("map", target, "out")).unwrap();
        let (client, written) = (folder.serve(&["map", "out"]), folder.tiles("out"));
        assert!(written.len() >= 12);
        for ((z, x, y), bytes) in written {
            for _ in ["warped", "kept"] {
                assert_eq!(decode(&client.get(&format!("/{route}/{z}/{x}/{y}")).body), decode(&bytes));
            }
            // What has been shifted is not shifted again.
            assert_eq!(client.get(&format!("/{}/{z}/{x}/{y}", route.replace("map", "out"))).body, bytes);
        }
        assert_eq!(client.get(&format!("/{route}/16/53000/24000")).status, 404);
    }
}

#[test]
fn caches_are_described_to_arcgis_and_in_tilejson() {
    let (folder, grid) = (Folder::new(), Grid::mercator(256));
    folder.compact(
        "a b",
        2,
        &grid,
        &Tiles::from([((1, 1, 0), plain(256, 0, Png)), ((3, 6, 3), plain(256, 0, Png))]),
    );
    let client = folder.serve(&["a b"]);
    let service = client.get("/arcgis/rest/services/a%20b/MapServer?f=json").json();
    assert_eq!(service["spatialReference"], json!({ "wkid": 102_100, "latestWkid": 3857 }));
    assert_eq!(service["tileInfo"]["origin"], json!({ "x": grid.origin[0], "y": grid.origin[1] }));
    // ArcGIS Online's scale for level 1.
    assert!((service["tileInfo"]["lods"][1]["scale"].as_f64().unwrap() - 295_828_763.795_777).abs() < 0.01);
    assert_eq!(service["fullExtent"]["ymax"], grid.origin[1]);
    assert_eq!(client.get("/arcgis/rest/services").json()["services"][0]["name"], "a b");

    let tilejson = client.get("/a%20b/tilejson.json").json();
    assert_eq!(tilejson["tiles"], json!(["http://maps.test/a%20b/{z}/{x}/{y}"]));
    assert_eq!([&tilejson["minzoom"], &tilejson["maxzoom"]], [1, 3]);
    let bounds: Vec<_> =
        tilejson["bounds"].as_array().unwrap().iter().map(|at| at.as_f64().unwrap().round()).collect();
    assert_eq!(bounds, [0.0, 0.0, 180.0, 85.0]);
    let shifted = client.ask("GET", "/a%20b/gcj02/tilejson.json", "X-Forwarded-Proto: https\r\n").json();
    assert_eq!(shifted["tiles"][0], "https://maps.test/a%20b/gcj02/{z}/{x}/{y}");
}

/// The ids of the preview's views of the only cache, each with its levels.
fn views(client: &Client) -> Value {
    let ids = |list: &Value| Vec::from_iter(list.as_array().unwrap().iter().map(|it| it["id"].clone()));
    let caches = client.get("/caches.json").json();
    let views = caches[0]["views"].as_array().unwrap().iter();
    views.map(|view| (view["id"].as_str().unwrap(), ids(&view["levels"]))).collect()
}

#[test]
fn levels_without_tiles_are_not_offered() {
    let folder = Folder::new();
    let tiles = Tiles::from([((5, 26, 12), plain(32, 1, Png)), ((7, 105, 48), plain(32, 2, Png))]);
    folder.compact("map", 2, &Grid::mercator(32), &tiles);
    for empty in ["L02", "L06", "L09"] {
        fs::create_dir(folder.path(&format!("map/_alllayers/{empty}"))).unwrap();
    }
    folder.write("map/_alllayers/L08/R0000C0000.bundle", [&[3][..], &[0; 63 + 8 * 16384]].concat());
    let client = folder.serve(&["map"]);
    assert_eq!(views(&client), json!({ "stored": [5, 7], "wgs84": [5, 7], "gcj02": [5, 7] }));
    let tilejson = client.get("/map/tilejson.json").json();
    assert_eq!([&tilejson["minzoom"], &tilejson["maxzoom"]], [5, 7]);
    let service = client.get("/arcgis/rest/services/map/MapServer").json();
    assert_eq!(service["maxScale"], service["tileInfo"]["lods"][7]["scale"]);
}

#[test]
fn images_that_cannot_be_warped_are_offered_only_where_they_need_not_be() {
    let webp = b"RIFF\x04\0\0\0WEBP".to_vec();
    let (beijing, denver) = ([116.4, 39.9], [-105.0, 39.7]);
    for (grid, place, expected) in [
        (Grid::mercator(32), beijing, json!({ "stored": [9], "wgs84": [9] })),
        (Grid::mercator(32), denver, json!({ "stored": [9], "wgs84": [9], "gcj02": [9] })),
        (Grid::geographic(4326, 32), beijing, json!({ "stored": [9] })),
    ] {
        let (folder, [column, row]) = (Folder::new(), grid.tile(9, place));
        folder.exploded("map", Some(&grid), &Tiles::from([((9, column, row), webp.clone())]));
        let (client, [x, y]) = (folder.serve(&["map"]), Grid::mercator(32).tile(9, place));
        assert_eq!(views(&client), expected);
        for datum in ["wgs84", "gcj02"] {
            let status = if expected.get(datum).is_some() { 200 } else { 501 };
            assert_eq!(client.get(&format!("/map/{datum}/9/{x}/{y}")).status, status);
            assert_eq!(client.get(&format!("/map/{datum}/tilejson.json")).status, status);
        }
    }
}

#[test]
fn the_extent_is_that_of_the_data_and_reaches_every_tile() {
    let extent = |addresses: &[(u32, u32, u32)]| {
        let folder = Folder::new();
        let tiles = addresses.iter().map(|address| (*address, plain(32, 1, Png))).collect();
        folder.exploded("map", Some(&Grid::geographic(4326, 32)), &tiles);
        folder.serve(&["map"]).get("/caches.json").json()[0]["views"][0]["extent"].clone()
    };
    // A tile spans 180° in level 1, 90° in level 2 and 45° in level 3.
    assert_eq!(extent(&[(1, 1, 0), (2, 3, 0), (3, 6, 1)]), json!([[90.0, 0.0], [135.0, 45.0]]));
    assert_eq!(extent(&[(2, 2, 0), (2, 3, 0), (3, 6, 1)]), json!([[0.0, 0.0], [135.0, 45.0]]));
}

#[test]
fn a_grid_that_cannot_be_projected_is_served_only_as_it_is() {
    let folder = Folder::new();
    folder.exploded("map", Some(&Grid { wkid: 4547, ..Grid::mercator(32) }), &sample());
    let client = folder.serve(&["map"]);
    assert_eq!(client.get("/arcgis/rest/services/map/MapServer/tile/5/12/26").status, 200);
    for route in ["/map/5/26/12", "/map/gcj02/5/26/12", "/map/tilejson.json"] {
        assert_eq!(client.get(route).status, 501);
        assert_says(client.get(route).text(), &["EPSG:4547"]);
    }
    assert_says(run(&folder.job("map", "gcj02", "out")).unwrap_err(), &["EPSG:4547"]);
}

#[test]
fn no_request_reaches_a_file_outside_a_cache() {
    let (folder, secret) = (Folder::new(), plain(32, 99, Png));
    folder.xyz("map", &sample());
    folder.write("private/1/1.png", &secret);
    symlink(folder.path("private/1/1.png"), folder.path("map/5/26/1.png")).unwrap();
    symlink("../../private/1", folder.path("map/5/1")).unwrap();
    symlink(folder.path("private"), folder.path("map/1")).unwrap();
    symlink(folder.path("map/5/26/12.png"), folder.path("map/5/26/2.png")).unwrap();
    let client = folder.serve(&["map"]);
    assert_eq!(["/map/5/26/1", "/map/5/1/1", "/map/1/1/1"].map(|route| client.get(route).status), [403; 3]);
    assert_eq!(client.get("/map/5/26/2").body, sample()[&(5, 26, 12)]);
    for route in [
        "/map/../private/1/1.png",
        "/map/%2e%2e/private/1/1.png",
        "/map%2f..%2f/private/1/1.png",
        "/map/_alllayers/../../private/1/1.png",
        "/map/5/26/12.png%2f..%2f..%2f..%2f..%2fprivate%2f1%2f1.png",
        "/../private/1/1.png",
        "/map/5/26/-1",
    ] {
        assert_eq!(client.get(route).status, 404, "{route}");
    }
}

#[test]
fn two_caches_cannot_share_a_name() {
    let folder = Folder::new();
    let caches = ["a/map", "b/map"].map(|name| {
        folder.xyz(name, &sample());
        Cache::open(&folder.path(name)).unwrap()
    });
    let refusal = Server::start("127.0.0.1:0", caches.into(), &ServeOptions::default()).err().unwrap();
    assert_says(refusal, &["b/map", "second cache named 'map'"]);
}
