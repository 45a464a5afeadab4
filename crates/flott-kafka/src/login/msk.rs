//! The IAM login of Amazon MSK. Its token is a presigned URL for the action `kafka-cluster:Connect`.
//!
//! MSK takes that over OAUTHBEARER on the port where it takes `AWS_MSK_IAM`, which librdkafka does not speak.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use flott_io::aws::{AssumedRole, AwsIdentity, AwsKeys, KeySource, Signer, usual_region};
use flott_io::{Secret, reactor};
use flott_runtime::{Error, ErrorKind, Result};
use url::Url;

use super::bearer::{BearerLogin, BearerToken};
use super::lease::Lease;
use super::missing;
use crate::properties::jaas::JaasEntry;

const LIFETIME: Duration = Duration::from_secs(900);
/// A token is void once the keys that signed it expire, which may be long before its own end.
const SIGNING_INTERVAL: Duration = Duration::from_secs(30);

pub(super) fn login(servers: &str, entry: &JaasEntry) -> Result<BearerLogin> {
    entry.refuse(&["awsMskRegionProvider"])?;
    let identity = identity(entry)?;
    let (named, profile) =
        (region_of(servers).map(str::to_owned), entry.get("awsProfileName").map(str::to_owned));
    let source = move || {
        let region = named.clone().or_else(|| reactor::block_on(usual_region(profile.as_deref())));
        let region =
            region.ok_or_else(|| Error::invalid("the brokers' names have no region; set AWS_REGION"))?;
        if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Err(Error::invalid(format_args!("'{region}' is not a region of AWS")));
        }
        let keys = reactor::block_on(identity.keys(&region)).map_err(|why| Error::new(ErrorKind::Io, why))?;
        let now = SystemTime::now();
        let token = BearerToken::new(&token(&keys, &region, now).map_err(Error::invalid)?, "IAM")?;
        Ok(Lease::until(token, now + LIFETIME).renewed_within(SIGNING_INTERVAL))
    };
    BearerLogin::new(Box::new(source), [])
}

/// As in AWS's module, a profile wins over a role. Unlike there, one that fails gives way to no other identity.
fn identity(entry: &JaasEntry) -> Result<AwsIdentity> {
    if let Some(profile) = entry.get("awsProfileName") {
        return Ok(AwsIdentity::new(KeySource::Profile(profile.to_owned()), None));
    }
    let Some(arn) = entry.get("awsRoleArn") else { return Ok(AwsIdentity::new(KeySource::Usual, None)) };
    let source = match (entry.get("awsRoleAccessKeyId"), entry.get("awsRoleSecretAccessKey")) {
        (Some(id), Some(secret)) => {
            let token = entry.get("awsRoleSessionToken").map(Secret::from);
            KeySource::Keys(AwsKeys { id: id.to_owned(), secret: secret.into(), token })
        }
        (None, None) => KeySource::Usual,
        _ => {
            return Err(missing("IAM needs both awsRoleAccessKeyId and awsRoleSecretAccessKey, or neither,"));
        }
    };
    let region = entry.get("awsStsRegion").filter(|region| *region != "aws-global");
    if region.is_some_and(|region| !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')) {
        return Err(missing("awsStsRegion must be a region of AWS"));
    }
    let fips = match region {
        _ if !entry.is_true("awsShouldUseFips") => None,
        Some(region) if region.starts_with("us-gov-") => None,
        Some(region) => Some(format!("https://sts-fips.{region}.amazonaws.com")),
        None => return Err(missing("awsShouldUseFips needs awsStsRegion")),
    };
    let role = AssumedRole {
        arn: arn.to_owned(),
        // MSK ends a connection whose session's name changes.
        session_name: Some(entry.get("awsRoleSessionName").unwrap_or("aws-msk-iam-auth").to_owned()),
        external_id: entry.get("awsRoleExternalId").map(Secret::from),
        region: region.map(str::to_owned),
        endpoint: fips,
        ..AssumedRole::default()
    };
    Ok(AwsIdentity::new(source, Some(role)))
}

/// From a name such as `b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com`.
fn region_of(servers: &str) -> Option<&str> {
    servers.split(',').find_map(|server| {
        let host = server.split(':').next()?;
        let ends = [".amazonaws.com", ".amazonaws.com.cn", ".api.aws", ".on.aws"];
        let mut labels = ends.iter().find_map(|end| host.strip_suffix(end))?.rsplit('.');
        labels.next().filter(|_| labels.next().is_some_and(|service| service.starts_with("kafka")))
    })
}

fn token(keys: &AwsKeys, region: &str, time: SystemTime) -> Result<String, String> {
    let url = Url::parse(&format!("https://kafka.{region}.amazonaws.com/?Action=kafka-cluster%3AConnect"));
    let signer = Signer { keys, service: "kafka-cluster", region, time };
    let mut url = signer.presign(url.map_err(|why| why.to_string())?, LIFETIME)?;
    url.query_pairs_mut().append_pair("User-Agent", concat!("flott/", env!("CARGO_PKG_VERSION")));
    Ok(BASE64_URL_SAFE_NO_PAD.encode(url.as_str()))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn parts(url: &str) -> (String, BTreeMap<String, String>) {
        let url = Url::parse(url).unwrap();
        let signed = url.query_pairs().into_owned().filter(|(name, _)| name != "User-Agent");
        (url[..url::Position::AfterPath].to_owned(), signed.collect())
    }

    /// What aws-msk-iam-sasl-signer-python 1.0.2 gives for these keys, with its clock set to this time.
    #[test]
    fn a_token_is_the_one_that_the_signer_of_aws_makes() {
        let start = "https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect\
            &X-Amz-Algorithm=AWS4-HMAC-SHA256\
            &X-Amz-Credential=AKIDEXAMPLE%2F20150830%2Feu-west-1%2Fkafka-cluster%2Faws4_request\
            &X-Amz-Date=20150830T123600Z&X-Amz-Expires=900&X-Amz-SignedHeaders=host";
        let plain = "&X-Amz-Signature=f28e8f5d58461eadd7f29727b37c00ba271af034a7d0c0c1510fa07467b22862";
        let of_session = "&X-Amz-Security-Token=a%2Fb%2Bc%3D~d\
            &X-Amz-Signature=0802d251824e2b7fad70007f3a68f99810915dad6a591156271efe49856360b5";
        for (session, end) in [(None, plain), (Some("a/b+c=~d"), of_session)] {
            let secret = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY".into();
            let keys = AwsKeys { id: "AKIDEXAMPLE".to_owned(), secret, token: session.map(Secret::from) };
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_440_938_160);
            let url = BASE64_URL_SAFE_NO_PAD.decode(token(&keys, "eu-west-1", time).unwrap()).unwrap();
            assert_eq!(parts(str::from_utf8(&url).unwrap()), parts(&format!("{start}{end}")));
        }
    }

    #[test]
    fn the_region_is_read_from_the_names_that_msk_gives() {
        for (servers, region) in [
            ("b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com:9098", Some("eu-west-1")),
            ("other:9098,boot-abc.c1.kafka-serverless.us-east-2.amazonaws.com:9098", Some("us-east-2")),
            ("b-2.orders.abc123.c2.kafka.cn-north-1.amazonaws.com.cn:9098", Some("cn-north-1")),
            ("balancer.eu-west-1.elb.amazonaws.com:9098", None),
            ("127.0.0.1:9098", None),
        ] {
            assert_eq!(region_of(servers), region, "{servers}");
        }
    }
}
