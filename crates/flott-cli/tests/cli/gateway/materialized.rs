//! Materialized tables.

use super::*;

const STATE: [&str; 2] = ["--state", "state"];
const TABLES: &str = "CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = 'lake');
    CREATE DATABASE lake.shop;
    CREATE TABLE sales (city STRING, cents INT) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = 'sales');
    CREATE TABLE arriving WITH ('source.monitor-interval' = '50 ms') LIKE sales";

fn sell(folder: &Folder, name: &str, rows: &str) {
    folder.write("sales/.draft", rows);
    std::fs::rename(folder.path("sales/.draft"), folder.path(&format!("sales/{name}"))).unwrap();
}

#[test]
fn a_continuous_table_follows_its_query_through_a_suspension_and_a_kill() {
    let folder = Folder::new();
    sell(&folder, "1", "Oslo,1\nLima,2\n");
    let gateway = Gateway::start(&folder, &STATE);
    let session = gateway.session();
    session.run(&format!(
        "{TABLES};
         CREATE MATERIALIZED TABLE lake.shop.totals (PRIMARY KEY (city) NOT ENFORCED) FRESHNESS = INTERVAL '1' SECOND
         AS SELECT COALESCE(city, '') AS city, SUM(cents) AS cents FROM arriving GROUP BY COALESCE(city, '')"
    ));
    let totals = "SELECT * FROM lake.shop.totals";
    session.await_rows(totals, &["Lima|2", "Oslo|1"]);
    assert!(
        session
            .run("SHOW CREATE MATERIALIZED TABLE lake.shop.totals")
            .contains("'1' SECOND\nREFRESH_MODE = CONTINUOUS")
    );
    for (statement, words) in [
        ("DROP TABLE lake.shop.totals", "is a materialized table"),
        ("TRUNCATE TABLE lake.shop.totals", "is a materialized table"),
        ("ALTER CATALOG lake SET ('warehouse' = 'other')", "is a materialized table"),
        ("ALTER MATERIALIZED TABLE lake.shop.totals RESUME", "active already"),
        ("ALTER MATERIALIZED TABLE lake.shop.totals REFRESH", "PARTITION"),
        ("ALTER MATERIALIZED TABLE lake.shop.totals AS SELECT 1 AS other", "must start with"),
        // Its state would not fit, so the old query goes on.
        (
            "ALTER MATERIALIZED TABLE lake.shop.totals AS SELECT 'all' AS city, MAX(cents) AS cents, 1 AS more FROM arriving",
            "state",
        ),
    ] {
        session.assert_fails(statement, words);
    }
    session.run("ALTER MATERIALIZED TABLE lake.shop.totals SUSPEND");
    let other_state = "SELECT COALESCE(city, '') AS city, SUM(cents) AS cents, MAX(cents) AS most FROM arriving GROUP BY COALESCE(city, '')";
    session.assert_fails(&format!("ALTER MATERIALIZED TABLE lake.shop.totals AS {other_state}"), "state");
    sell(&folder, "2", "Oslo,10\n");
    drop(gateway);

    let gateway = Gateway::start(&folder, &STATE);
    let session = gateway.session();
    assert!(session.rows("SHOW JOBS").is_empty());
    session.run("ALTER MATERIALIZED TABLE lake.shop.totals RESUME WITH ('write-parallelism' = '1')");
    session.await_rows(totals, &["Lima|2", "Oslo|11"]);
    drop(gateway);

    sell(&folder, "3", "Lima,100\n");
    let gateway = Gateway::start(&folder, &STATE);
    let session = gateway.session();
    session.await_rows(totals, &["Lima|102", "Oslo|11"]);
    session
        .run("DROP MATERIALIZED TABLE lake.shop.totals;\nDROP MATERIALIZED TABLE IF EXISTS lake.shop.totals");
    assert!(
        session.rows("SHOW TABLES FROM lake.shop").is_empty()
            && !session.rows("SHOW JOBS").concat().contains("RUNNING")
    );
}

#[test]
fn a_scheduled_table_is_replaced_whole_and_takes_a_new_query() {
    let folder = Folder::new();
    sell(&folder, "1", "Oslo,1\nLima,2\n");
    let gateway = Gateway::start(&folder, &STATE);
    let session = gateway.session();
    let create = |verb: &str, more: &str| {
        format!(
            "{verb} MATERIALIZED TABLE lake.shop.totals PARTITIONED BY (city) FRESHNESS = INTERVAL '1' SECOND REFRESH_MODE = FULL
             AS SELECT city, SUM(cents) AS cents{more} FROM sales GROUP BY city"
        )
    };
    session.run(&format!("{TABLES};\n{}", create("CREATE", "")));
    let totals = "SELECT * FROM lake.shop.totals";
    session.await_rows(totals, &["Lima|2", "Oslo|1"]);
    sell(&folder, "1", "Oslo,5\n");
    session.await_rows(totals, &["Oslo|5"]);
    session.run(&create("CREATE OR ALTER", ", COUNT(*) AS n"));
    session.await_rows(totals, &["Oslo|5|1"]);
    session.run("ALTER MATERIALIZED TABLE lake.shop.totals SUSPEND;\nSET 'table.dml-sync' = 'true'");
    sell(&folder, "2", "Oslo,1\nLima,7\n");
    session.run("ALTER MATERIALIZED TABLE lake.shop.totals REFRESH PARTITION (city = 'Lima')");
    session.assert_fails(
        "ALTER MATERIALIZED TABLE lake.shop.totals REFRESH PARTITION (cents = 1)",
        "not a partition column",
    );
    assert_eq!(session.rows(totals), ["Lima|7|1", "Oslo|5|1"]);
}

#[test]
fn each_period_gets_its_partition_even_those_of_a_suspension_or_while_the_gateway_was_down() {
    let folder = Folder::new();
    let gateway = Gateway::start(&folder, &STATE);
    let now = chrono::Utc::now();
    let second = |later: i64| (now + chrono::TimeDelta::seconds(later)).format("%H%M%S").to_string();
    sell(&folder, "1", &(-100..200).map(|later| format!("{},{later}\n", second(later))).collect::<String>());
    let session = gateway.session();
    session.run(&format!(
        "{TABLES};
         CREATE MATERIALIZED TABLE lake.shop.seconds PARTITIONED BY (city) WITH ('partition.fields.city.date-formatter' = 'HHmmss')
         FRESHNESS = INTERVAL '1' SECOND REFRESH_MODE = FULL AS SELECT * FROM sales"
    ));
    session.run("ALTER MATERIALIZED TABLE lake.shop.seconds SUSPEND");
    std::thread::sleep(std::time::Duration::from_secs(2));
    session.run("ALTER MATERIALIZED TABLE lake.shop.seconds RESUME");
    drop(gateway);
    std::thread::sleep(std::time::Duration::from_secs(3));
    let back = (chrono::Utc::now() - now).num_seconds();
    let gateway = Gateway::start(&folder, &STATE);
    let session = gateway.session();
    let query = format!(
        "SELECT MAX(cents) > {back}, MIN(cents) BETWEEN 0 AND {back} - 4, COUNT(*) = MAX(cents) - MIN(cents) + 1 FROM lake.shop.seconds"
    );
    session.await_rows(&query, &["TRUE|TRUE|TRUE"]);

    let time = (now - chrono::TimeDelta::seconds(49)).format("%F %T").to_string();
    let path = format!("{}/materialized-tables/lake.shop.seconds/refresh", session.path);
    gateway.ok("POST", &path, json!({ "isPeriodic": true, "scheduleTime": time }));
    session.await_rows("SELECT cents FROM lake.shop.seconds WHERE cents < 0", &["-50"]);
}

#[test]
fn a_table_whose_job_cannot_run_is_not_left_behind() {
    let folder = Folder::new();
    sell(&folder, "1", "");
    let gateway = Gateway::start(&folder, &STATE);
    let session = gateway.session();
    session.run(TABLES);
    for (statement, words) in [
        ("m AS SELECT * FROM sales", "Iceberg catalog"),
        ("lake.shop.m FRESHNESS = INTERVAL '0' SECOND AS SELECT * FROM sales", "above 0"),
        (
            "lake.shop.m WITH ('partition.fields.city.date-formatter' = 'yyyy') AS SELECT * FROM sales",
            "partition column",
        ),
        ("lake.shop.m REFRESH_MODE = CONTINUOUS AS SELECT * FROM sales", "would stop following"),
        ("lake.shop.m FRESHNESS = INTERVAL '1' DAY AS SELECT * FROM arriving", "batch"),
        ("lake.shop.m AS SELECT * FROM arriving ORDER BY cents", "sorted"),
    ] {
        session.assert_fails(&format!("CREATE MATERIALIZED TABLE {statement}"), words);
    }
    assert!(
        session.rows("SHOW TABLES FROM lake.shop").is_empty()
            && session.rows("SHOW MATERIALIZED TABLES FROM lake.shop").is_empty()
    );
}

#[test]
fn a_table_of_bounded_input_follows_its_rows_and_its_views() {
    let folder = Folder::new();
    sell(&folder, "1", "Oslo,1\n");
    let gateway = Gateway::start(&folder, &STATE);
    let session = gateway.session();
    session.run(&format!(
        "{TABLES};\nCREATE VIEW scaled AS SELECT cents FROM sales;
         CREATE MATERIALIZED TABLE lake.shop.m FRESHNESS = INTERVAL '1' SECOND AS SELECT * FROM scaled"
    ));
    session.await_rows("TABLE lake.shop.m", &["1"]);
    sell(&folder, "2", "Lima,2\n");
    session.run("ALTER VIEW scaled AS SELECT 10 * cents AS cents FROM sales");
    session.await_rows("TABLE lake.shop.m", &["10", "20"]);
}
