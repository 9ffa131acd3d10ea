//! The only use of lol_html. Its token stream has no stability promise, hence the exact version in `Cargo.toml`.

use std::ops::{ControlFlow, Range};

use lol_html::errors::RewritingError;
use lol_html::html_content::DocumentEnd;
use lol_html::{
    AsciiCompatibleEncoding, LocalName, LocalNameHash, Namespace, SharedMemoryLimiter, StartTagHandlingResult,
    TokenCaptureFlags, TransformController, TransformStream, TransformStreamSettings,
};

/// A piece of markup. Text is what lies between tokens, apart from `</>`, CDATA and a tag cut off by the end.
#[derive(Clone, Copy)]
pub enum Token {
    Start { self_closing: bool, in_foreign_content: bool },
    End,
    Comment,
    Doctype,
}

/// Visits every token with its place in `html`. Returns whether it reached the end.
pub fn tokenize(html: &[u8], visit: impl FnMut(Token, Range<usize>) -> ControlFlow<()>) -> bool {
    run(html, Listener { only: None, in_foreign_content: false, visit })
}

/// Skims `html` for the start tags with these names (`*` is any) and for `</noscript>`, which is much quicker.
/// Start tags with long or unusual names are visited too.
pub fn scan(html: &[u8], names: &[&str], visit: impl FnMut(Token, Range<usize>) -> ControlFlow<()>) {
    let names = (!names.contains(&"*")).then(|| names.iter().map(|name| LocalNameHash::from(*name)).collect());
    let only = Some(Selection { names, noscript: LocalNameHash::from("noscript") });
    run(html, Listener { only, in_foreign_content: false, visit });
}

/// Whether the text after a start tag like `<script src=>` is wrongly read as markup.
pub fn misreads_content(markup: &str) -> bool {
    markup.trim_ascii_end().ends_with('=')
}

fn run(html: &[u8], listener: impl TransformController) -> bool {
    let mut stream = TransformStream::new(TransformStreamSettings {
        transform_controller: listener,
        output_sink: |_: &[u8]| {},
        preallocated_parsing_buffer_size: 0,
        memory_limiter: SharedMemoryLimiter::new(usize::MAX),
        encoding: AsciiCompatibleEncoding::utf_8(),
        next_encoding: Default::default(),
        strict: false,
        graceful_bail_out_on_memory_limit_exceeded: false,
        graceful_bail_out_on_content_handler_error: false,
    });
    stream.write(html).and_then(|()| stream.end()).is_ok()
}

struct Selection {
    names: Option<Vec<LocalNameHash>>,
    noscript: LocalNameHash,
}

struct Listener<F> {
    only: Option<Selection>,
    in_foreign_content: bool,
    visit: F,
}

impl<F: FnMut(Token, Range<usize>) -> ControlFlow<()>> TransformController for Listener<F> {
    #[inline]
    fn initial_capture_flags(&self) -> TokenCaptureFlags {
        match self.only {
            Some(_) => TokenCaptureFlags::empty(),
            None => TokenCaptureFlags::COMMENTS | TokenCaptureFlags::DOCTYPES,
        }
    }

    #[inline]
    fn handle_start_tag(&mut self, name: LocalName<'_>, namespace: Namespace) -> StartTagHandlingResult<Self> {
        self.in_foreign_content = namespace != Namespace::Html;
        Ok(match (&self.only, name) {
            (Some(Selection { names: Some(names), .. }), LocalName::Hash(hash)) if !names.contains(&hash) => {
                TokenCaptureFlags::empty()
            }
            _ => self.initial_capture_flags() | TokenCaptureFlags::NEXT_START_TAG,
        })
    }

    #[inline]
    fn handle_end_tag(&mut self, name: LocalName<'_>) -> TokenCaptureFlags {
        match &self.only {
            Some(only) if !matches!(name, LocalName::Hash(hash) if hash == only.noscript) => TokenCaptureFlags::empty(),
            _ => self.initial_capture_flags() | TokenCaptureFlags::NEXT_END_TAG,
        }
    }

    #[inline]
    fn handle_token(&mut self, token: &mut lol_html::Token<'_>) -> Result<(), RewritingError> {
        let (token, location) = match token {
            lol_html::Token::StartTag(tag) => {
                let start =
                    Token::Start { self_closing: tag.self_closing(), in_foreign_content: self.in_foreign_content };
                (start, tag.source_location())
            }
            lol_html::Token::EndTag(tag) => (Token::End, tag.source_location()),
            lol_html::Token::Comment(comment) => (Token::Comment, comment.source_location()),
            lol_html::Token::Doctype(doctype) => (Token::Doctype, doctype.source_location()),
            lol_html::Token::TextChunk(_) => return Ok(()),
        };
        match (self.visit)(token, location.bytes()) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(RewritingError::ContentHandlerError("stopped".into())),
        }
    }

    fn handle_end(&mut self, _: &mut DocumentEnd<'_>) -> Result<(), RewritingError> {
        Ok(())
    }

    #[inline]
    fn should_emit_content(&self) -> bool {
        false
    }
}
