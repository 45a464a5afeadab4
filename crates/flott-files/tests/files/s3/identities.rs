//! Whose keys a request is made with.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flott_files::FileSystem;

use super::mock::*;

const NO_KEYS: [(&str, &str); 2] = [("s3.access-key", ""), ("s3.secret-key", "")];

fn is_again() -> bool {
    std::env::var_os("IS_AGAIN").is_some()
}

/// Runs this test with these variables alone, since it cannot safely change its own process's.
#[track_caller]
fn again(variables: &[(&str, &str)]) {
    let mut again = Command::new(std::env::current_exe().unwrap());
    again
        .args(["--exact", std::thread::current().name().unwrap()])
        .env_clear()
        .envs(variables.iter().copied());
    again.envs([("IS_AGAIN", "1"), ("HOME", "/nonexistent"), ("AWS_EC2_METADATA_DISABLED", "true")]);
    let report = String::from_utf8(again.output().unwrap().stdout).unwrap();
    assert!(report.contains("1 passed"), "{report}");
}

fn form(request: &Request) -> Fields {
    url::form_urlencoded::parse(&request.body).into_owned().collect()
}

/// Grants keys whose id tells the role and who asked, and whose token counts the grants.
fn sts(lifetime: Duration) -> MockS3 {
    MockS3::answering(move |request, objects| {
        let form = form(request);
        let (action, role) = (&form["Action"], form["RoleArn"].rsplit('/').next().unwrap());
        if role == "forbidden" {
            return Reply::new(
                403,
                "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>",
            );
        }
        let asker = form.get("WebIdentityToken").cloned().or_else(|| request.key_id()).unwrap();
        let end = (chrono::Utc::now() + lifetime).to_rfc3339_opts(chrono::SecondsFormat::Millis, true);
        let keys = format!(
            "<AccessKeyId>{role}-for-{asker}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
             <SessionToken>{}</SessionToken><Expiration>{end}</Expiration>",
            objects.log.len()
        );
        let result = format!("<{action}Result><Credentials>{keys}</Credentials></{action}Result>");
        Reply::new(200, format!("<{action}Response>{result}</{action}Response>"))
    })
}

fn with_role(s3: &MockS3, sts: &MockS3, role: &str) -> FileSystem {
    s3.files(&[
        ("fs.s3a.assumed.role.sts.endpoint", &sts.address),
        ("fs.s3a.bucket.b.assumed.role.arn", &format!("arn:aws:iam::1:role/{role}")),
        ("fs.s3a.assumed.role.external.id", "hunter2"),
    ])
}

/// The id and the token that a request is made with.
#[track_caller]
fn identity(s3: &MockS3, files: &FileSystem) -> (Option<String>, Option<String>) {
    files.touch(&at("a")).unwrap();
    let request = s3.log().pop().unwrap();
    (request.key_id(), request.headers.get("x-amz-security-token").cloned())
}

#[test]
fn keys_of_two_identities_are_never_mixed() {
    let s3 = MockS3::new();
    let job = s3.files(&[("s3.session.token", "jobs")]);
    assert_eq!(identity(&s3, &job), (Some("job".into()), Some("jobs".into())));
    let own = [("s3.access-key-id", "own"), ("s3.secret-access-key", "other")];
    assert_eq!(identity(&s3, &job.with_options(own)), (Some("own".into()), None));
    for part in own.into_iter().chain([("s3.session-token", "own")]) {
        let error = job.with_options([part]).touch(&at("a")).unwrap_err().to_string();
        assert!(error.contains(part.0), "{error}");
    }

    let of_bucket = [
        ("s3.session.token", "jobs"),
        ("fs.s3a.bucket.b.access.key", "b"),
        ("fs.s3a.bucket.b.secret.key", "s"),
    ];
    assert_eq!(identity(&s3, &s3.files(&of_bucket)), (Some("b".into()), None));
    let public = s3.files(&[(
        "s3.aws.credentials.provider",
        "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider",
    )]);
    assert_eq!(identity(&s3, &public), (None, None));
    assert_eq!(identity(&s3, &public.with_options(own)), (Some("own".into()), None));
}

#[test]
fn own_keys_are_not_sent_with_the_environments_token() {
    if !is_again() {
        return again(
            &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(|name| (name, "theirs")),
        );
    }
    let s3 = MockS3::new();
    assert_eq!(identity(&s3, &s3.files(&[])), (Some("job".into()), None));
    let without_keys = s3.files(&[("s3.access-key", ""), ("s3.secret-key", "")]);
    assert_eq!(identity(&s3, &without_keys), (Some("theirs".into()), Some("theirs".into())));
    assert!(s3.files(&[("s3.secret-key", "")]).touch(&at("a")).is_err());
}

#[test]
fn a_role_is_assumed_once_for_its_bucket_and_not_for_a_catalog_with_keys() {
    let (s3, sts) = (MockS3::new(), sts(Duration::from_hours(1)));
    let files = with_role(&s3, &sts, "writer");
    for _ in 0..2 {
        assert_eq!(identity(&s3, &files), (Some("writer-for-job".into()), Some("1".into())));
    }
    assert_eq!(form(&sts.log()[0])["ExternalId"], "hunter2");
    files.touch(&flott_files::Location::parse("s3://other/a").unwrap()).unwrap();
    assert_eq!(s3.log().pop().unwrap().key_id().unwrap(), "job");
    let own = [("s3.access-key-id", "own"), ("s3.secret-access-key", "other")];
    assert_eq!(identity(&s3, &files.with_options(own)), (Some("own".into()), None));

    let error = with_role(&s3, &sts, "forbidden").touch(&at("a")).unwrap_err().to_string();
    assert!(
        error.contains("role/forbidden") && error.contains("AccessDenied") && !error.contains("hunter2"),
        "{error}"
    );
}

#[test]
fn keys_are_renewed_before_they_expire_and_when_they_are_refused() {
    let (s3, brief) = (MockS3::new(), sts(Duration::from_millis(200)));
    let files = with_role(&s3, &brief, "brief");
    let first = identity(&s3, &files);
    std::thread::sleep(Duration::from_millis(200));
    assert_ne!(identity(&s3, &files), first);

    let (is_revoked, lasting) = (Arc::new(AtomicBool::new(false)), sts(Duration::from_hours(1)));
    let s3 = MockS3::answering({
        let is_revoked = Arc::clone(&is_revoked);
        move |request, objects| match request.header("x-amz-security-token") {
            Some("1") if is_revoked.load(Ordering::Relaxed) => Reply::error(400, "ExpiredToken"),
            _ => objects.answer(request),
        }
    });
    let files = with_role(&s3, &lasting, "lasting");
    assert_eq!(identity(&s3, &files).1.unwrap(), "1");
    is_revoked.store(true, Ordering::Relaxed);
    assert_eq!(identity(&s3, &files).1.unwrap(), "2");

    let (denying, granting) =
        (MockS3::answering(|_, _| Reply::error(403, "AccessDenied")), sts(Duration::from_hours(1)));
    let files = with_role(&denying, &granting, "powerless");
    (0..5).for_each(|_| assert!(files.touch(&at("a")).is_err()));
    assert_eq!(granting.log().len(), 2);
}

#[test]
fn profiles_give_keys_roles_and_a_region() {
    if !is_again() {
        let (folder, sts) = (tempfile::tempdir().unwrap(), sts(Duration::from_hours(1)));
        let file = folder.path().join("config");
        let profiles = "[default]\naws_access_key_id = usual\naws_secret_access_key = s\n\
            [profile lake]\nregion = eu-west-3\nrole_arn = arn:aws:iam::1:role/reader\nsource_profile = default\n";
        std::fs::write(&file, profiles).unwrap();
        return again(&[("AWS_CONFIG_FILE", file.to_str().unwrap()), ("AWS_ENDPOINT_URL", &sts.address)]);
    }
    let s3 = MockS3::new();
    assert_eq!(identity(&s3, &s3.files(&NO_KEYS)).0.unwrap(), "usual");
    assert_eq!(identity(&s3, &s3.files(&[("s3.bucket.b.profile", "lake")])).0.unwrap(), "reader-for-usual");
    assert!(s3.log().pop().unwrap().headers["authorization"].contains("/eu-west-3/"));
    let error = s3.files(&[("s3.bucket.b.profile", "absent")]).touch(&at("a")).unwrap_err().to_string();
    assert!(error.contains("'absent'"), "{error}");
}

#[test]
fn a_web_identity_is_traded_for_keys() {
    if !is_again() {
        let (folder, sts) = (tempfile::tempdir().unwrap(), sts(Duration::from_millis(200)));
        let file = folder.path().join("token");
        std::fs::write(&file, "first").unwrap();
        return again(&[
            ("AWS_WEB_IDENTITY_TOKEN_FILE", file.to_str().unwrap()),
            ("AWS_ROLE_ARN", "arn:aws:iam::1:role/pod"),
            ("AWS_ENDPOINT_URL", &sts.address),
        ]);
    }
    let s3 = MockS3::new();
    let files = s3.files(&NO_KEYS);
    assert_eq!(identity(&s3, &files).0.unwrap(), "pod-for-first");
    std::fs::write(std::env::var("AWS_WEB_IDENTITY_TOKEN_FILE").unwrap(), "second").unwrap();
    std::thread::sleep(Duration::from_millis(200));
    assert_eq!(identity(&s3, &files).0.unwrap(), "pod-for-second");
}
