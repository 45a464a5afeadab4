//! AWS's Signature Version 4, for services other than S3.

use std::time::{Duration, SystemTime};

use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningInstructions, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use reqwest::header::HeaderValue;
use reqwest::{Method, Request, Url};

use super::AwsKeys;

/// Signs for one service at one moment.
pub struct Signer<'a> {
    /// Who signs.
    pub keys: &'a AwsKeys,
    /// The name that the service is signed for, such as `glue`.
    pub service: &'a str,
    /// Its region.
    pub region: &'a str,
    /// Now.
    pub time: SystemTime,
}

impl Signer<'_> {
    /// Adds the headers that sign all that `request` has so far. Its body must not be a stream.
    pub fn sign(&self, request: &mut Request) -> Result<(), String> {
        for header in self.instructions(request, SigningSettings::default())?.into_parts().0 {
            let mut value = HeaderValue::try_from(header.value())
                .map_err(|_| "the access key or its token has a control character")?;
            value.set_sensitive(header.sensitive());
            request.headers_mut().insert(header.name(), value);
        }
        Ok(())
    }

    /// The address at which anyone can `GET` `url` in the signer's name, for `lifetime`.
    pub fn presign(&self, mut url: Url, lifetime: Duration) -> Result<Url, String> {
        let mut settings = SigningSettings::default();
        (settings.signature_location, settings.expires_in) = (SignatureLocation::QueryParams, Some(lifetime));
        let instructions = self.instructions(&Request::new(Method::GET, url.clone()), settings)?;
        url.query_pairs_mut().extend_pairs(instructions.params());
        Ok(url)
    }

    fn instructions(
        &self,
        request: &Request,
        settings: SigningSettings,
    ) -> Result<SigningInstructions, String> {
        let identity = self.keys.credentials().into();
        let parameters = SigningParams::builder().identity(&identity).name(self.service).region(self.region);
        let parameters =
            parameters.time(self.time).settings(settings).build().map_err(|why| why.to_string())?;
        let headers =
            request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = SignableBody::Bytes(request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default());
        let signed = SignableRequest::new(request.method().as_str(), request.url().as_str(), headers, body)
            .and_then(|signable| sign(signable, &parameters.into()));
        Ok(signed.map_err(|why| format!("cannot sign the request: {why}"))?.into_parts().0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The case `get-vanilla` of AWS's test suite for signatures.
    #[test]
    fn a_request_gets_the_signature_that_aws_publishes() {
        let secret = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY".into();
        let keys = AwsKeys { id: "AKIDEXAMPLE".to_owned(), secret, token: None };
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_440_938_160);
        let mut request = Request::new(Method::GET, "https://example.amazonaws.com/".parse().unwrap());
        Signer { keys: &keys, service: "service", region: "us-east-1", time }.sign(&mut request).unwrap();
        let signature = "Signature=5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31";
        assert!(request.headers()["authorization"].to_str().unwrap().ends_with(signature));
    }
}
