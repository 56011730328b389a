//! Calling a server that is not ours.

use reqwest::{Client, ClientBuilder, Url, redirect};
use sayso_policy::Issuer;

/// For a client of this URL. It follows no redirect, and takes no proxy to this machine.
pub(crate) fn client(url: &Url) -> ClientBuilder {
    let http = Client::builder().redirect(redirect::Policy::none());
    if Issuer::is_local(url) { http.no_proxy() } else { http }
}

/// The body of a 2xx reply of up to `most` bytes. Errors name the server as `who`, and never by its
/// URL: that may hold a secret, and they are logged.
#[cfg(feature = "remote")]
pub(crate) async fn send(
    request: reqwest::RequestBuilder,
    who: &str,
    most: usize,
) -> Result<Vec<u8>, crate::BoxError> {
    let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
    if !response.status().is_success() {
        return Err(format!("{who} answered {}", response.status()).into());
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        if body.len() + chunk.len() > most {
            return Err(format!("{who} sent over {most} bytes").into());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
