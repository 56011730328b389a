//! The stylesheet, the script and the icon, which are part of the binary.

use std::sync::LazyLock;

use axum::response::IntoResponse;
use hyper::StatusCode;
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE};
use sha2::{Digest, Sha256};

use super::trouble::{Shown, Trouble};
use super::visit::Named;

const FILES: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", include_str!("assets/console.css")),
    ("console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// Its address changes with the files, so that browsers may keep them.
pub(super) fn address(name: &str) -> String {
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        let digest =
            FILES.iter().fold(Sha256::new(), |digest, (.., text)| digest.chain_update(text)).finalize();
        hex::encode(digest.get(..6).unwrap_or_default())
    });
    format!("assets/{name}?v={}", *VERSION)
}

pub(super) async fn serve(Named(wanted): Named) -> Shown {
    let file = FILES.iter().find(|(name, ..)| *name == wanted);
    let &(_, media_type, text) =
        file.ok_or_else(|| Trouble::new(StatusCode::NOT_FOUND, "there is no such file"))?;
    Ok(([(CONTENT_TYPE, media_type), (CACHE_CONTROL, "max-age=3600")], text).into_response())
}
