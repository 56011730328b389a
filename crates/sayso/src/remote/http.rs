//! Calling a server that is not ours.

use reqwest::{Client, RequestBuilder, Url, redirect};
use sayso_policy::Issuer;

use crate::BoxError;

/// A client for this URL. It follows no redirect, and takes no proxy to this machine.
pub(crate) fn client(url: &Url) -> reqwest::Result<Client> {
    let http = Client::builder().redirect(redirect::Policy::none());
    if Issuer::is_local(url) { http.no_proxy() } else { http }.build()
}

/// The body of a 2xx reply of up to `most` bytes. Errors name the server as `who`, and never by its
/// URL: that may hold a secret, and they are logged.
pub(crate) async fn send(request: RequestBuilder, who: &str, most: usize) -> Result<Vec<u8>, BoxError> {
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
