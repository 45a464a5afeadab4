//! Settings, and whose keys are used.

use super::mock::*;

type Pairs<'a> = &'a [(&'a str, &'a str)];

const CREATING: [&str; 3] = ["PutObject", "CopyObject", "CreateMultipartUpload"];
const SSE: &str = "x-amz-server-side-encryption";
const KMS_KEY: &str = "x-amz-server-side-encryption-aws-kms-key-id";
/// 32 zero bytes, and their MD5 digest.
const CUSTOMER_KEY: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";
const CUSTOMER_KEY_MD5: &str = "cLyPS3KoaSFGi/joRB3OUQ==";

/// The requests of every kind of work.
fn requests_under(settings: Pairs<'_>) -> Vec<Request> {
    let s3 = MockS3::new();
    let files = s3.files(settings);
    files.put_if_absent(&at("t/manifest"), b"1").unwrap();
    write(&files, "t/large", &two_parts()).unwrap();
    write(&files, "t/draft", b"1").unwrap();
    files.rename(&at("t/draft"), &at("t/part")).unwrap();
    s3.put("huge", Reply::new(200, "").with("content-length", 6_u64 << 30));
    files.rename(&at("huge"), &at("t/huge")).unwrap();
    files.list(&at("t")).unwrap();
    read(&files, "t/part").unwrap();
    s3.log()
}

#[track_caller]
fn check_on_new_objects(settings: Pairs<'_>, headers: Pairs<'_>) {
    for request in requests_under(settings) {
        for &(name, value) in headers {
            let expected = CREATING.contains(&request.action()).then_some(value);
            assert_eq!(request.header(name), expected, "{name} of {} under {settings:?}", request.action());
            assert_eq!(request.headers["authorization"].contains(name), expected.is_some());
        }
    }
}

#[test]
fn every_new_object_is_encrypted_as_iceberg_hadoop_or_presto_ask() {
    let kms = [(SSE, "aws:kms"), (KMS_KEY, "alias/k")];
    check_on_new_objects(&[("s3.sse.type", "kms"), ("s3.sse.key", "alias/k")], &kms);
    check_on_new_objects(
        &[("fs.s3a.encryption.algorithm", "SSE-KMS"), ("fs.s3a.bucket.b.encryption.key", "alias/k")],
        &kms,
    );
    check_on_new_objects(
        &[("presto.s3.sse.enabled", "true"), ("s3.sse.type", "KMS"), ("s3.sse.kms-key-id", "alias/k")],
        &kms,
    );
    check_on_new_objects(&[("s3.server-side-encryption-algorithm", "AES256")], &[(SSE, "AES256")]);
    check_on_new_objects(&[("presto.s3.sse.enabled", "true")], &[(SSE, "AES256")]);
    check_on_new_objects(&[("s3.sse.type", "dsse-kms")], &[(SSE, "aws:kms:dsse")]);
}

#[test]
fn every_new_object_gets_its_acl_class_and_tags() {
    let acl = ("x-amz-acl", "bucket-owner-full-control");
    check_on_new_objects(&[("fs.s3a.acl.default", "BucketOwnerFullControl")], &[acl]);
    check_on_new_objects(
        &[("s3.acl", acl.1), ("s3.write.storage-class", "standard_ia"), ("s3.write.tags.Cost-Unit", "a&b")],
        &[acl, ("x-amz-storage-class", "STANDARD_IA"), ("x-amz-tagging", "Cost-Unit=a%26b")],
    );
}

#[test]
fn a_customers_key_goes_with_every_request_for_an_objects_bytes() {
    for request in requests_under(&[
        ("s3.sse.type", "custom"),
        ("s3.sse.key", CUSTOMER_KEY),
        ("s3.requester.pays.enabled", "true"),
    ]) {
        let action = request.action();
        for (ending, value) in [("algorithm", "AES256"), ("key", CUSTOMER_KEY), ("key-md5", CUSTOMER_KEY_MD5)]
        {
            let sent = |start| request.header(&format!("{start}-server-side-encryption-customer-{ending}"));
            assert_eq!(
                sent("x-amz"),
                (!["ListObjectsV2", "DeleteObject"].contains(&action)).then_some(value),
                "{action}"
            );
            assert_eq!(sent("x-amz-copy-source"), action.contains("Copy").then_some(value), "{action}");
        }
        assert_eq!((request.header(SSE), request.header("x-amz-request-payer")), (None, Some("requester")));
    }
}

#[test]
fn a_customers_key_is_not_sent_as_the_id_of_a_catalogs_kms_key() {
    let s3 = MockS3::new();
    let files = s3.files(&[("s3.sse.type", "custom"), ("s3.sse.key", CUSTOMER_KEY)]);
    files.with_options([("s3.sse.type", "kms")]).touch(&at("a")).unwrap();
    assert_eq!(s3.log()[0].header(SSE), Some("aws:kms"));
    assert!(!s3.log()[0].headers.values().any(|value| value == CUSTOMER_KEY));
}

#[test]
fn a_setting_that_matters_and_cannot_be_honoured_is_refused_by_name() {
    let s3 = MockS3::new();
    for key in [
        "s3.sse.type",
        "s3.sse.typ",
        "s3.sse.key",
        "s3.acl",
        "fs.s3a.encryption.algorithm",
        "fs.s3a.encryption.context",
        "fs.s3a.bucket.b.aws.credentials.provider",
        "client.factory",
        "presto.s3.kms-key-id",
        "s3.access-points.b",
        "s3.delete.tags.state",
        "s3.path.style.access",
    ] {
        let error = s3.files(&[(key, "hunter2")]).touch(&at("a")).unwrap_err().to_string();
        assert!(error.contains(&format!("'{key}'")) && !error.contains("hunter2"), "{error}");
    }
    assert!(s3.files(&[("s3.remote-signing-enabled", "true")]).touch(&at("a")).is_err());
    assert!(s3.log().is_empty());
    let harmless = [
        ("s3.connection.maximum", "9"),
        ("s3.access-grants.enabled", "false"),
        ("fs.s3a.bucket.c.acl.default", "x"),
    ];
    s3.files(&harmless).touch(&at("a")).unwrap();
}

#[test]
fn hadoops_files_count_below_the_settings() {
    let (s3, folder) = (MockS3::new(), tempfile::tempdir().unwrap());
    let site = r#"<configuration><property name="fs.s3a.encryption.algorithm" value="SSE-KMS"/>
        <property name="fs.s3a.endpoint" value="http://127.0.0.1:1"/></configuration>"#;
    std::fs::write(folder.path().join("core-site.xml"), site).unwrap();
    s3.files(&[("env.hadoop.conf.dir", folder.path().to_str().unwrap())]).touch(&at("a")).unwrap();
    assert_eq!(s3.log()[0].header("x-amz-server-side-encryption"), Some("aws:kms"));
}

#[test]
fn a_catalog_can_forbid_removals() {
    let s3 = MockS3::new();
    s3.put("a", Reply::new(200, "1"));
    s3.files(&[]).with_options([("s3.delete-enabled", "false")]).delete(&at("a")).unwrap();
    assert_eq!(s3.keys(), ["a"]);
}
