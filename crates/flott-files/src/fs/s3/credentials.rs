//! In whose name a request is made.

use std::time::Duration;

use flott_io::aws::{AssumedRole, AwsIdentity, AwsKeys, KeySource};

use super::endpoint::{as_region, with_scheme};
use super::options::{BucketOptions, S3Option};
use crate::{Error, Result};

/// Words in the names of those Java providers that look where flott looks anyway.
const USUAL_PROVIDERS: [&str; 11] = [
    "Anonymous",
    "AssumedRole",
    "Container",
    "Default",
    "EnvironmentVariable",
    "IAMInstance",
    "InstanceProfile",
    "Profile",
    "SimpleAWS",
    "TemporaryAWS",
    "WebIdentity",
];

/// The identity that the options give. `None` if requests go unsigned.
pub(super) fn identity(options: &BucketOptions) -> Result<Option<AwsIdentity>> {
    let Some((source, is_catalogs)) = key_source(options)? else { return Ok(None) };
    // A catalog with keys of its own has nothing to do with the job's role.
    let arn = options.get("role.arn").filter(|arn| arn.is_catalogs || !is_catalogs);
    // To Hadoop, the role counts only with its provider.
    let has_other_provider = |arn: &S3Option| {
        arn.key.ends_with("assumed.role.arn")
            && options
                .get("credentials.provider")
                .is_some_and(|provider| !provider.value.contains("AssumedRole"))
    };
    let role = arn.filter(|arn| !has_other_provider(arn)).map(|arn| assumed_role(&arn.value, options));
    let wants_role = ["credentials.provider", "client.factory"].iter().filter_map(|name| options.get(name));
    match wants_role
        .filter(|option| option.is_catalogs || !is_catalogs)
        .find(|option| option.value.contains("Assume"))
    {
        Some(option) if role.is_none() => {
            Err(Error::Invalid(format!("'{}' asks for a role, and none is named", option.key)))
        }
        _ => Ok(Some(AwsIdentity::new(source, role.transpose()?))),
    }
}

fn assumed_role(arn: &str, options: &BucketOptions) -> Result<AssumedRole> {
    if let Some(provider) = options.get("assumed.role.credentials.provider") {
        providers(provider)?;
    }
    let text = |name| options.get(name).map(|option| option.value.clone());
    let seconds = |text: &str| text.parse().ok().map(Duration::from_secs);
    let tags = options.all().into_iter().filter_map(|(name, option)| {
        Some((name.strip_prefix("client.assume-role.tags.")?.to_owned(), option.value.clone()))
    });
    Ok(AssumedRole {
        arn: arn.to_owned(),
        session_name: text("role.session.name"),
        external_id: text("role.external.id").map(Into::into),
        duration: options.parsed("role.duration", "a duration", |text| {
            seconds(text).or_else(|| flott_runtime::parse_duration(text))
        })?,
        policy: text("assumed.role.policy"),
        tags: tags.collect(),
        region: options.parsed("role.region", "a region such as eu-west-1", as_region)?,
        endpoint: text("assumed.role.sts.endpoint").map(|address| with_scheme(&address, "https")),
    })
}

/// The simple names of the Java classes that an option lists.
fn providers(option: &S3Option) -> Result<Vec<&str>> {
    let classes = option.value.split(',').filter_map(|class| class.trim().rsplit('.').next());
    let classes: Vec<_> = classes.filter(|class| !class.is_empty()).collect();
    match classes.iter().all(|class| USUAL_PROVIDERS.iter().any(|word| class.contains(word))) {
        true => Ok(classes),
        false => Err(option.unsupported("flott takes keys from settings, variables, a profile or a role")),
    }
}

/// Also says whether a catalog has named it.
///
/// The strongest layer that has a profile or any of the keys decides. A weaker one only fills in an id or a secret
/// that is missing, and only if it does not describe another identity.
fn key_source(options: &BucketOptions) -> Result<Option<(KeySource, bool)>> {
    let (mut found, mut may_be_anonymous) = ([None::<&S3Option>; 3], false);
    for layer in &options.0 {
        let is_undecided = found.iter().all(Option::is_none);
        let own = ["access.key", "secret.key", "session.token"].map(|name| layer.get(name));
        if is_undecided && layer.contains_key("skip.signature") && options.is_on("skip.signature")? {
            return Ok(None);
        }
        let mut profile =
            layer.get("profile").filter(|_| own[0].is_none()).map(|name| (name.value.clone(), name));
        if let Some(provider) = layer.get("credentials.provider").filter(|_| is_undecided) {
            let classes = providers(provider)?;
            match classes[..] {
                [first, ..] if first.contains("Anonymous") => return Ok(None),
                [only] if only.starts_with("Profile") => {
                    let name = options.get("profile").map(|name| name.value.clone());
                    let name = name.or_else(|| std::env::var("AWS_PROFILE").ok());
                    profile = Some((name.unwrap_or_else(|| "default".to_owned()), provider));
                }
                _ => may_be_anonymous |= provider.value.contains("Anonymous"),
            }
        }
        if let Some((name, option)) = profile.filter(|_| is_undecided) {
            return Ok(Some((KeySource::Profile(name), option.is_catalogs)));
        }
        let differs = |(ours, theirs): (&Option<&S3Option>, Option<&S3Option>)| {
            ours.zip(theirs).is_some_and(|(ours, theirs)| ours.value != theirs.value)
        };
        if found.iter().zip(own).any(differs) {
            break;
        }
        found = std::array::from_fn(|at| found[at].or(own[at]));
        if let [Some(id), Some(secret), token] = found {
            let token = token.map(|token| token.value.clone().into());
            let keys = AwsKeys { id: id.value.clone(), secret: secret.value.clone().into(), token };
            return Ok(Some((KeySource::Keys(keys), id.is_catalogs)));
        }
    }
    match found.into_iter().flatten().next() {
        Some(alone) => Err(Error::Invalid(format!(
            "'{}' is given without the rest of its keys; give 's3.access-key' and 's3.secret-key' together",
            alone.key
        ))),
        None => Ok((!may_be_anonymous).then_some((KeySource::Usual, false))),
    }
}

/// The region that the options, the variables or the profile name.
pub(super) fn region(options: &BucketOptions) -> Result<Option<String>> {
    let named = |name| options.parsed(name, "a region such as eu-west-1", as_region);
    let profile = options.get("profile").map(|name| name.value.as_str());
    let of_profile = || as_region(&flott_io::reactor::block_on(flott_io::aws::usual_region(profile))?);
    Ok(named("region")?.or(named("role.region")?).or_else(of_profile))
}
