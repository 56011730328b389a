//! Text that agents write, made so that a person sees all of it.

use std::fmt::Write;

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

/// One line in which every character can be seen. The escapes are JSON's, so JSON stays JSON.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_invisible(c) {
            c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(shown, "\\u{unit:04x}"));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Whether a character shows as nothing or as a space that it is not, or moves the text around it.
pub fn is_invisible(c: char) -> bool {
    if c == ' ' || c.is_ascii_graphic() {
        return false;
    }
    // Variation selectors, fillers and the blank braille cell are classed as marks, letters and symbols.
    let ignorable = matches!(c, '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' | '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}' | '\u{e0100}'..='\u{e01ef}');
    ignorable
        || matches!(c.general_category_group(), GeneralCategoryGroup::Other | GeneralCategoryGroup::Separator)
}
