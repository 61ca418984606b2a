//! The URLs that steps ask for.

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use rehearse_base::settings::BaseUrl;
use rehearse_lang::Text;
use rehearse_lang::vars::Piece;
use url::Url;

use super::Executor;
use crate::Failure;
use crate::failure::Outcome;

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const IN_PATH: &AsciiSet = &CONTROLS.add(b'?').add(b'#').add(b'\\');

impl Executor {
    /// Expands a URL and makes it absolute. An outside value in its path or query stays text there.
    pub(super) fn url(&self, template: &Text) -> Outcome<Url> {
        let mut text = String::new();
        for piece in self.vars.pieces(template.written())? {
            text += &match piece {
                Piece::Outside(value) if !self.is_lax() && text.contains(['?', '#']) => {
                    utf8_percent_encode(&value, IN_QUERY).to_string()
                }
                Piece::Outside(value)
                    if !self.is_lax() && text.split("://").last().is_some_and(|rest| rest.contains('/')) =>
                {
                    if value.to_lowercase().replace("%2e", ".").split('/').any(|segment| segment == "..") {
                        return Err(Failure::error(
                            "a value in the URL's path has `..` in it, which would lead elsewhere",
                        ));
                    }
                    utf8_percent_encode(&value, IN_PATH).to_string()
                }
                other => self.vars.join([other])?,
            };
        }
        let text = text.trim();
        let parsed = match (Url::parse(text), &self.base_url) {
            (Err(url::ParseError::RelativeUrlWithoutBase), Some(base)) => base.join(text),
            (Err(url::ParseError::RelativeUrlWithoutBase), None) => {
                return Err(Failure::error(format!(
                    "{text} is relative, and there is no base URL; give a whole URL, or set base_url or --base-url"
                )));
            }
            (parsed, _) => parsed,
        };
        parsed.map_err(|error| Failure::error(format!("{text} is not a URL: {error}")))
    }

    /// A URL that the browser may open.
    pub(super) fn page_url(&mut self, template: &Text) -> Outcome<Url> {
        let url = self.url(template)?;
        match url.scheme() {
            "http" | "https" | "data" => {}
            "about" if url.path() == "blank" => {}
            "file" if self.settings.browser.allow_file_urls => {}
            "file" => {
                return Err(Failure::error("file: URLs are refused unless the setting browser.allow_file_urls is on"));
            }
            _ => return Err(Failure::error(format!("{url} is not a web address; start it with http:// or https://"))),
        }
        // An agent that has no base URL can still go on with relative ones.
        if self.base_url.is_none() && self.file.is_none() {
            self.base_url = BaseUrl::origin_of(&url);
        }
        Ok(url)
    }
}
