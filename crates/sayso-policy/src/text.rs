//! Text as editors and spreadsheets save it.

/// The text after the byte order mark that some programs put first.
pub fn without_byte_order_mark(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}
