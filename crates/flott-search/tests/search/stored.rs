//! A checkpoint of a job that had written the users 10 to 14. It is never written again.

use crate::mock::Mock;
use crate::{USERS, run, table};

#[test]
fn a_stored_job_writes_the_rest_and_knows_its_index() {
    let mock = Mock::new();
    let job = concat!(
        "SET 'execution.state-recovery.path' = '",
        env!("CARGO_MANIFEST_DIR"),
        "/tests/search/fixtures/format-2';
         CREATE TABLE ids (id INT) WITH ('connector' = 'datagen',
           'fields.id.kind' = 'sequence', 'fields.id.start' = '10', 'fields.id.end' = '49');
         INSERT INTO t SELECT id, 'Ada' FROM ids"
    );
    let refusal = run(&table(USERS, &mock.url, &[("index", "others")]), job).unwrap_err();
    assert!(refusal.contains("the index users"), "{refusal}");
    run(&table(USERS, &mock.url, &[]), job).unwrap();
    assert_eq!(mock.addresses(), Vec::from_iter((15..50).map(|id| format!("users/{id}"))));
}
