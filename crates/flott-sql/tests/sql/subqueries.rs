//! Subqueries over random tables, against loops that follow SQL's definitions. Flink cannot plan many of them.

use flott_sql::Session;
use flott_sql::types::Value;

type Cell = Option<i64>;
type Table = Vec<(Cell, Cell)>;

/// The cells that the subquery adds to an outer row `(a, b)`, once for each row of the result.
type Model = fn(Cell, Cell, &Table) -> Vec<Cell>;

fn equal(left: Cell, right: Cell) -> Option<bool> {
    Some(left? == right?)
}

fn less(left: Cell, right: Cell) -> bool {
    left.zip(right).is_some_and(|(left, right)| left < right)
}

/// The `y` of the inner rows whose `x` passes `test`.
fn ys(inner: &Table, test: impl Fn(Cell) -> bool) -> Vec<Cell> {
    inner.iter().filter(|(x, _)| test(*x)).map(|(_, y)| *y).collect()
}

fn matching(inner: &Table, a: Cell) -> Vec<Cell> {
    ys(inner, |x| equal(x, a) == Some(true))
}

/// `value IN candidates`, as 1, 0 or `NULL`.
fn within(value: Cell, candidates: &[Cell]) -> Cell {
    let outcomes: Vec<_> = candidates.iter().map(|candidate| equal(value, *candidate)).collect();
    if outcomes.contains(&Some(true)) { Some(1) } else { (!outcomes.contains(&None)).then_some(0) }
}

fn count(cells: &[Cell]) -> Cell {
    Some(cells.len() as i64)
}

fn or_null(cells: Vec<Cell>) -> Vec<Cell> {
    if cells.is_empty() { vec![None] } else { cells }
}

/// What follows `SELECT a, b,` over the outer table `l (a, b)` and the inner `r (x, y)`.
const QUERIES: &[(&str, Model)] = &[
    ("CAST(b IN (SELECT y FROM r WHERE x = a) AS INT) FROM l", |a, b, r| vec![within(b, &matching(r, a))]),
    ("CAST(b IN (SELECT y FROM r WHERE x < a) AS INT) FROM l", |a, b, r| {
        vec![within(b, &ys(r, |x| less(x, a)))]
    }),
    ("0 FROM l WHERE b NOT IN (SELECT y FROM r)", |_, b, r| {
        Vec::from_iter((within(b, &ys(r, |_| true)) == Some(0)).then_some(Some(0)))
    }),
    ("0 FROM l WHERE b NOT IN (SELECT y FROM r WHERE x = a)", |a, b, r| {
        Vec::from_iter((within(b, &matching(r, a)) == Some(0)).then_some(Some(0)))
    }),
    ("(SELECT COUNT(*) FROM r WHERE x < a OR b IS NULL) FROM l", |a, b, r| {
        vec![count(&ys(r, |x| less(x, a) || b.is_none()))]
    }),
    ("(SELECT COUNT(*) FROM r WHERE x = a HAVING COUNT(*) < 2) FROM l", |a, _, r| {
        vec![count(&matching(r, a)).filter(|&rows| rows < 2)]
    }),
    ("(SELECT MAX(y + b) FROM r WHERE x = a) FROM l", |a, b, r| {
        vec![matching(r, a).into_iter().filter_map(|y| Some(y? + b?)).max()]
    }),
    ("(SELECT y FROM r WHERE x < a ORDER BY y DESC LIMIT 1) FROM l", |a, _, r| {
        vec![ys(r, |x| less(x, a)).into_iter().max().flatten()]
    }),
    (
        "v FROM l LEFT JOIN LATERAL (SELECT COALESCE(y, b, 9) AS v FROM r WHERE x = a) AS t ON TRUE",
        |a, b, r| or_null(matching(r, a).into_iter().map(|y| y.or(b).or(Some(9))).collect()),
    ),
    ("v FROM l, LATERAL (SELECT y AS v FROM r WHERE x = a UNION ALL SELECT b) AS t", |a, b, r| {
        [matching(r, a), vec![b]].concat()
    }),
    (
        "y FROM l, LATERAL (SELECT y FROM (SELECT a AS k) AS one LEFT JOIN r ON x = k AND y < b) AS t",
        |a, b, r| or_null(matching(r, a).into_iter().filter(|&y| less(y, b)).collect()),
    ),
    (
        "(SELECT COUNT(*) FROM r WHERE x = a AND EXISTS (SELECT 1 FROM r AS s WHERE s.x = r.y AND s.y < b)) FROM l",
        |a, b, r| {
            let leads_below = |y: &Cell| matching(r, *y).into_iter().any(|next| less(next, b));
            vec![count(&matching(r, a).into_iter().filter(leads_below).collect::<Vec<_>>())]
        },
    ),
];

fn random_table(random: &mut fastrand::Rng) -> Table {
    let mut cell = || Some(random.i64(0..4)).filter(|_| random.u8(0..6) > 0);
    (0..7).map(|_| (cell(), cell())).collect()
}

fn view(name: &str, table: &Table) -> String {
    let cell = |cell: Cell| cell.map_or("CAST(NULL AS INT)".to_owned(), |number| number.to_string());
    let rows: Vec<_> =
        table.iter().map(|&(first, second)| format!("({}, {})", cell(first), cell(second))).collect();
    format!("CREATE VIEW {name} AS VALUES {};", rows.join(", "))
}

#[test]
fn subqueries_follow_their_definitions_in_batch_mode() {
    for seed in 0..4 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let (outer, inner) = (random_table(random), random_table(random));
        for (query, model) in QUERIES {
            let mut session = Session::new();
            session.set("execution.runtime-mode", "batch").unwrap();
            let script =
                format!("{} {} SELECT a, b, {query}", view("l (a, b)", &outer), view("r (x, y)", &inner));
            let rows = session.query(&script).unwrap_or_else(|error| panic!("{script}: {error}")).values();
            let mut found: Vec<Vec<Cell>> =
                rows.iter().map(|row| row.iter().map(Value::as_integer).collect()).collect();
            let rows_for =
                |&(a, b): &(Cell, Cell)| model(a, b, &inner).into_iter().map(move |added| vec![a, b, added]);
            let mut expected: Vec<_> = outer.iter().flat_map(rows_for).collect();
            found.sort();
            expected.sort();
            assert_eq!(found, expected, "{script}");
        }
    }
}

#[test]
fn an_aggregate_of_only_outer_columns_is_computed_by_the_outer_query() {
    let views = "SET 'execution.runtime-mode' = 'batch';
        CREATE VIEW l (a, b) AS VALUES (1, 1), (1, 2), (2, 5); CREATE VIEW r (x, b) AS VALUES (3, 30), (4, 40);";
    let rows = |query: &str| Session::new().query(&format!("{views} {query}")).unwrap().text();
    assert_eq!(
        rows("SELECT a, (SELECT MAX(x) FROM r WHERE x <= SUM(l.b)) FROM l GROUP BY a ORDER BY a"),
        [["1", "3"], ["2", "4"]]
    );
    assert_eq!(rows("SELECT (SELECT SUM(a) + SUM(b) FROM r) FROM l"), [["74"]]);
    assert_eq!(rows("SELECT (SELECT SUM(b) FROM r) FROM l"), [["70"]; 3]);
}
